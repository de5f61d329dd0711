"""Different benchmarks stay apart, repeats stay repeats, and a name owes nothing to the others."""

import io
import json
from random import Random

import pytest

from support.imports import data_js
from support.result_files import SAMPLES, changed, imported, values
from tailwatch.core.formats import read


def times(content):
    return {name: metrics["time"] for name, metrics in values(content).items()}


def libtest(**results):
    lines = [f"test {name} ... bench: {ns:>11,} ns/iter (+/- 3)" for name, ns in results.items()]
    summary = f"test result: ok. 0 passed; 0 failed; 0 ignored; {len(results)} measured"
    return "\n".join(["", f"running {len(results)} tests", *lines, "", summary, "", ""])


def criterion(**results):
    return "".join(f"{name:<24}time:   [1 ns {ns} ns 1 s]\n" for name, ns in results.items())


def running(target, file=None, digest="1f"):
    file = file or f"benches/{target}.rs"
    return f"     Running {file} (target/release/deps/{target}-{digest * 8})\n"


def go(package, *lines):
    rows = "".join(f"Benchmark{name} \t     100\t {ns} ns/op\n" for name, ns in lines)
    return f"goos: linux\ngoarch: amd64\npkg: {package}\n{rows}PASS\nok  \t{package}\t0.1s\n"


def google_json(program, *entries):
    rows = [{"name": name, "real_time": ns, **more} for name, ns, more in entries]
    return json.dumps({"context": {"executable": program}, "benchmarks": rows}) + "\n"


def google_console(*rows):
    lines = "".join(f"{name}   {ns} ns   {ns} ns   1000\n" for name, ns in rows)
    return f"Benchmark   Time   CPU   Iterations\n{lines}"


def google_csv(*rows):
    lines = "".join(f'"{name}",1000,{ns},{ns},ns\n' for name, ns in rows)
    return f"name,iterations,real_time,cpu_time,time_unit\n{lines}"


@pytest.mark.parametrize("harness", [libtest, criterion])
def test_two_cargo_bench_files_with_one_name_give_two_results(harness):
    first, second = harness(parse=100), harness(parse=9000)
    assert times(first + second) == {"parse": 100, "parse #2": 9000}
    assert times(running("a") + first) == {"benches/a.rs::parse": 100}
    assert times(running("a") + first + running("b") + second) == {
        "benches/a.rs::parse": 100,
        "benches/b.rs::parse": 9000,
    }
    # A log may hold all of standard error ahead of standard output.
    assert sorted(times(running("a") + running("b") + first + second).values()) == [100, 9000]


def test_cargo_repeats_only_where_it_runs_one_program_again():
    again = "".join(running("a") + libtest(parse=ns) for ns in (100, 110, 150))
    assert times(again) == {"benches/a.rs::parse": 110}
    crates = "".join(running("a", digest=each) + libtest(parse=5) for each in ("1f", "2e"))
    assert list(times(crates)) == ["benches/a.rs::parse", "benches/a.rs::parse #2"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (running("shop", "unittests src/lib.rs"), "shop/src/lib.rs::parse"),
        ("     Running target/release/deps/a-0123456789abcdef\n", "a.rs::parse"),
        (
            "Running benches\\a.rs (target\\release\\deps\\a-0123456789abcdef.exe)\n",
            "benches/a.rs::parse",
        ),
        ("Running benchmarks\n", "parse"),
    ],
)
def test_each_way_in_which_cargo_names_a_file(line, name):
    assert times(line + libtest(parse=5)) == {name: 5}


def test_a_go_name_is_the_same_whatever_else_ran():
    random = Random(1)
    names = ["Encode-8", "Decode-8", "Size/n-16-8", "Scale-2", "Scale-4", "Scale"]
    for _ in range(50):
        own = [(name, 7) for name in random.sample(names[1:3], random.randint(0, 2))]
        others = [
            go(f"shop/{each}", *((name, 9) for name in random.sample(names, 3))) for each in "bc"
        ]
        outputs = [go("shop/a", ("Encode-8", 100), *own), *others[: random.randint(0, 2)]]
        random.shuffle(outputs)
        assert times("".join(outputs))["shop/a/BenchmarkEncode"] == 100


def test_one_benchmark_on_several_cpus_does_not_rename_the_others():
    found = times(go("shop", ("A-8", 1), ("B-2", 2), ("B-8", 3)))
    assert found == {"shop/BenchmarkA": 1, "shop/BenchmarkB-2": 2, "shop/BenchmarkB-8": 3}


def test_a_case_that_ends_in_a_number_keeps_it_on_one_cpu():
    alone, name = go("shop", ("Size/n-16", 5)), "shop/BenchmarkSize/n-16"
    verbose = alone.replace("Benchmark", "BenchmarkSize\nBenchmarkSize/n-16\nBenchmark")
    assert name in times(verbose)
    assert name in times(go("shop", ("Size/n-16", 5), ("Other", 5)))
    assert read(io.BytesIO(alone.encode()), "output", processors=1).results[0].name == name


def test_gos_count_and_its_second_run_are_repeats():
    content = go("shop", ("A-2", 1), ("A-2", 2)) + go("shop", ("A-2", 9))
    assert [each.samples for each in imported(content).results] == [[1, 2, 9]]


def test_go_lines_with_no_package_are_repeats_only_in_a_row():
    lines = "".join(f"Benchmark{name}-2 1 {ns} ns/op\n" for name, ns in ["A1", "A3", "B5", "A9"])
    assert times(lines) == {"BenchmarkA": 2, "BenchmarkB": 5, "BenchmarkA #2": 9}


def test_a_pytest_name_is_the_same_whatever_else_ran():
    report = json.loads(SAMPLES["pytest-benchmark.json"])
    del report["benchmarks"][2]
    assert times(json.dumps(report)).items() <= times(SAMPLES["pytest-benchmark.json"]).items()


@pytest.mark.parametrize(
    "content",
    [
        google_json("./a", ("BM_a", 100, {})) + google_json("./b", ("BM_a", 9000, {})),
        google_json("./a", ("BM_a", 100, {"family_index": 0}), ("BM_a", 9000, {"family_index": 1})),
        google_console(("BM_a", 100)) + google_console(("BM_a", 9000)),
        google_console(("BM_a", 100), ("BM_a", 9000)),
        google_csv(("BM_a", 100)) + google_csv(("BM_a", 9000)),
        google_csv(("BM_a", 100), ("BM_a", 9000)),
        google_json("./a", ("BM_a", 100, {})) + google_console(("BM_a", 9000)),
    ],
    ids=range(7),
)
def test_google_benchmarks_of_one_name_give_two_results(content):
    assert times(content) == {"BM_a": 100, "BM_a #2": 9000}


def test_one_google_program_that_runs_again_repeats():
    content = "".join(google_json("./a", ("BM_a", ns, {})) for ns in (1, 2, 9))
    assert [each.samples for each in imported(content).results] == [[1, 2, 9]]


def test_two_outputs_of_one_run_are_read_once():
    both = SAMPLES["hyperfine.txt"] + SAMPLES["hyperfine.json"]
    assert imported(both) == imported(SAMPLES["hyperfine.json"])


def test_a_failure_does_not_take_its_namesakes_name():
    found = imported(changed("hyperfine.txt", "2: false", "2: true"))
    assert (found.results[0].name, list(found.failed)) == ("true", ["true #2"])


def test_jmeters_rows_of_one_label_are_both_kept():
    found = values(changed("jmeter-aggregate.csv", "pay", "home"))
    assert [found[name]["requests"] for name in ("home", "home #2")] == [600, 400]


@pytest.mark.parametrize(
    ("tool", "expected"), [("cargo", {"parse": 100, "parse #2": 300}), ("go", {"parse": 200})]
)
def test_a_name_twice_in_an_entry_of_a_history(tool, expected):
    history = data_js(["1" * 40], tool, parse=[100], other=[300])
    assert times(history.replace('"other"', '"parse"')) == expected
