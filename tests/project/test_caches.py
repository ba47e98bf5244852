from awayrun.project.ecosystems import Cache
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
