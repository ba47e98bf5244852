"""The HTML page, as text."""

from html.parser import HTMLParser

from awayrun.errors import WorkspaceError
from awayrun.report.page import MAX_PAGE_BYTES, patches_of, report_page
from awayrun.text.secrets import Secrets
from awaysim.memory.runner import story_of
from support.stories import big_world, hostile_world, rough_world

GIT_DIFF = """\
diff --git a/a.sql b/a.sql
index 1..2 100644
--- a/a.sql
+++ b/a.sql
@@ -1,2 +1,2 @@
--- a comment
+++ counter
 same
diff --git a/b.png b/b.png
Binary files a/b.png and b/b.png differ
"""


class Page(HTMLParser):
    def __init__(self, world, read_diff=None):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.source = report_page(story_of(world), read_diff or world.repository.diff)
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_a_row_shows_its_diff_check_attempts_denials_and_commands():
    text = Page(rough_world()).text
    for words in (
        "+        return datetime.fromisoformat(text)",
        "grep: Q-10.txt: No such file or directory",
        "3 attempts, $4.80",
        "Bash: docker compose up",
        "Kept work, not landed",
        "git cherry-pick --no-commit refs/away/",
        "&& claude --resume ",
    ):
        assert words in text


def test_outside_text_adds_no_element_and_every_link_stays_in_the_page():
    page = Page(hostile_world())
    assert page.tags.count("script") == 1
    assert not {"img", "link", "iframe"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "src"]
    targets = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name == "href"} <= targets
    assert "done</pre><script>alert(1)</script>" in page.text
    assert "\\u202eright" in page.text
    assert "\u202e" not in page.source


def test_lines_that_look_like_headers_are_counted():
    entry = story_of(rough_world()).by_id["Q-01"]
    patch = patches_of([entry], lambda commit, limit: GIT_DIFF, Secrets({}))["Q-01"]
    assert (patch.added, patch.removed, patch.is_cut) == (1, 1, False)
    assert [lines for kind, lines in patch.runs if kind == "file"] == ["a.sql", "b.png"]


def test_huge_diffs_share_a_bounded_page():
    asked = []

    def endless(commit, limit):
        asked.append(limit)
        return (f"+{'x' * 98}\n" * (limit // 100 + 1))[:limit]

    source = report_page(story_of(big_world()), endless)
    assert sum(asked) < MAX_PAGE_BYTES * 1.01
    assert min(asked) > 1000
    assert source.count("cut short; git show has the rest") == len(asked)


def test_a_commit_that_is_gone_costs_only_its_diff():
    def gone(commit, limit):
        raise WorkspaceError("bad object")

    text = Page(rough_world(), gone).text
    assert "Git could not show it: bad object" in text
    assert "6 of 11 rows verified" in text
