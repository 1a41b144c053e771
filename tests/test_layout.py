"""import-linter limits the folders of the installed package. This limits the others, and the Lua."""

from collections import Counter

from support.api import ROOT


def test_no_folder_has_more_than_18_modules():
    files = [
        file for top in ("benchmarks", "deploy", "examples", "tests") for file in (ROOT / top).rglob("*.py")
    ]
    sizes = Counter(file.parent for file in [*files, *(ROOT / "wireloom").rglob("*.lua")])
    assert len(sizes) > 20
    assert {folder: size for folder, size in sizes.items() if size > 18} == {}
