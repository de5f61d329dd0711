import io

import pytest

from tailwatch.core import formats


@pytest.mark.parametrize("zeros", [0, 3, 6, 9])
def test_a_csv_in_any_unit_of_time_gives_the_same_throughput(zeros):
    rows = (f"http_req_duration,{1_700_000_000 + at}{'0' * zeros},0,200\n" for at in (0, 1, 4, 8))
    text = "metric_name,timestamp,metric_value,status\n" + "".join(rows)
    (total,) = formats.read(io.BytesIO(text.encode()), "k6.csv").results
    assert total.metrics["throughput"].value == pytest.approx(0.5)
