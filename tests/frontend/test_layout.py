"""ESLint holds the order of the dashboard's imports. This holds the size of its folders."""

from collections import Counter

from support.browser import FRONTEND


def test_no_folder_has_over_25_files():
    sizes = Counter(path.parent for path in (FRONTEND / "src").rglob("*") if path.is_file())

    assert sizes
    assert [folder for folder, files in sizes.items() if files > 25] == []
