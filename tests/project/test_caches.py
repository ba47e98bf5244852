import pytest

from awayrun.project.ecosystems import BY_NAME, Cache
from awayrun.system.caches import mirror
from support.real_processes import posix_only
from support.repos import files_in, write


@posix_only
def test_a_mirror_reads_as_the_cache_does_and_takes_writes_of_its_own(tmp_path):
    cache, own = tmp_path / "cache", tmp_path / "mirror"
    write(cache, {"store/ab/wheel/a.py": "a", "index/ab": "1", "logs/old": "x"})
    before = files_in(cache)
    mirror(str(cache), str(own), Cache({}, linked=("store/*/*",), skipped=("logs",)))
    assert (own / "store/ab/wheel").is_symlink() and not (own / "logs").exists()
    assert (own / "store/ab/wheel/a.py").read_text() == "a"
    write(own, {"index/ab": "2", "store/ab/new/b.py": "b"})
    assert files_in(cache) == before


@posix_only
@pytest.mark.parametrize(
    ("name", "path", "link"),
    [
        ("uv", "archive-v0/id/six/six.py", "archive-v0/id/six/six.py"),
        ("Go", "example.com/a@v1.2.0/b/b.go", "example.com/a@v1.2.0"),
        ("Go", "cache/download/example.com/a/@v/v1.2.0.lock", None),
        ("Gradle", "wrapper/dists/d/id/gradle-9.3/bin/gradle", "wrapper/dists/d/id/gradle-9.3"),
        ("Gradle", "wrapper/dists/d/id/gradle-9.3-bin.zip.lck", None),
    ],
)
def test_each_tool_gets_links_only_where_it_can_work_with_them(tmp_path, name, path, link):
    cache, own = tmp_path / "cache", tmp_path / "mirror"
    write(cache, {path: "text"})
    mirror(str(cache), str(own), BY_NAME[name].caches[-1])
    assert (own / path).read_text() == "text"
    links = [each for each in (own / path, *(own / path).parents) if each.is_symlink()]
    assert links == ([own / link] if link else [])
