"""What claude, its account and its work can do to a night."""

from awaysim.scenario.model import Job, Step, Trouble
from awaysim.scenario.steps import ALWAYS, Answer, Decision, Ending, TroubleKind
from awaysim.sweep.draft import HOUR, MINUTE, TEST_COMMAND, Draft

OWN_FAILURES: tuple[Ending, ...] = ("killed", "error", "max_turns", "context", "budget")
SPOILT = "API Error: 400 messages.3: `tool_use` ids were found without `tool_result` blocks"


def small_plan(night: Draft) -> None:
    night.account.plan = {**night.account.plan, "five_hour": night.pick(4, 8, 15)}
    night.account.used = {**night.account.used, "five_hour": night.pick(0, 0.5, 0.9)}
    if night.account.used["five_hour"]:
        night.account.resets = {**night.account.resets, "five_hour": night.pick(1.0, 3.0) * HOUR}


def model_limit(night: Draft) -> None:
    night.account.plan = {**night.account.plan, night.pick("opus", "sonnet"): night.pick(2, 6)}


def sudden_limit(night: Draft) -> None:
    for row in night.some_rows():
        step = Step(ends="limit", lasts=night.span(), window=night.pick("five_hour", "seven_day"))
        if night.chance(0.3) and not night.self_claiming:
            step.window = "sonnet" if row.agent == "mechanical-worker" or row.model else "opus"
        night.first(row.id, step)


def reset_in_words(night: Draft) -> None:
    night.account.reset_as = night.pick("text", "text", "none")


def wrong_reset(night: Draft) -> None:
    night.account.reset_off_by = float(night.pick(-HOUR, -MINUTE, 5 * MINUTE, HOUR, 30 * HOUR))


def outage(night: Draft) -> None:
    _trouble(night, "transient")


def expired_login(night: Draft) -> None:
    _trouble(night, "auth")


def no_credit(night: Draft) -> None:
    _trouble(night, "billing")


def flaky_row(night: Draft) -> None:
    night.on_some_rows(ends="transient", times=night.pick(1, 2, 4), takes=MINUTE, costs=0.1)


def failing_probe(night: Draft) -> None:
    night.first("probe", Step(ends=night.pick("hang", "error", "killed", "transient")))


def failing_run(night: Draft) -> None:
    for row in night.some_rows(5):
        step = Step(ends=night.pick(*OWN_FAILURES), times=night.pick(1, 1, 1, 2, ALWAYS))
        step.work = night.pick(None, None, "done", "none")
        step.costs = None if step.ends == "budget" else 0.5
        night.first(row.id, step)
    night.settings.setdefault("BUDGET_USD", "10")


def refused_row(night: Draft) -> None:
    night.on_some_rows(ends="usage_error")


def hang(night: Draft) -> None:
    ignores = night.pick((), ("interrupt",), ("interrupt", "terminate"))
    night.on_some_rows(ends="hang", ignores=ignores)


def slow_run(night: Draft) -> None:
    night.on_some_rows(takes=2 * HOUR, costs=3, silent=night.pick(0, 8 * MINUTE))


def lingering(night: Draft) -> None:
    night.on_some_rows(lingers=night.pick(5, HOUR), ignores=night.pick((), ("interrupt",)))


def orphans(night: Draft) -> None:
    night.on_some_rows(ends=night.pick("ok", "killed"), orphans=2)


def odd_output(night: Draft) -> None:
    night.on_some_rows(banner="A new version is available", answer=night.pick(None, Answer()))


def failing_helper(night: Draft) -> None:
    ends: Ending = night.pick(*OWN_FAILURES[:4], "hang", "limit", "transient")
    night.first(night.pick("review", "closeout"), Step(ends=ends))


def tight_limits(night: Draft) -> None:
    night.hours, night.settings["RESERVE_MIN"] = night.pick(1, 2, 4), night.pick("0", "5")
    key, value = night.pick(("LEASE_MIN", "15"), ("MAX_ATTEMPTS", "1"), ("FAIL_MAX", "2"))
    night.settings[key] = value


def false_done(night: Draft) -> None:
    night.on_some_rows(work=night.pick("partial", "none"), times=night.pick(1, 1, 3))


def nothing_to_do(night: Draft) -> None:
    for row in night.some_rows():
        night.files[f"{row.id}.txt"] = "done\n"
        night.first(row.id, Step(answer=Answer(status="no_change_needed")))


def question(night: Draft) -> None:
    for row in night.some_rows():
        row.default = night.pick("", "the simpler one")
        night.first(row.id, Step(answer=Answer(question="Which of the two?")))
    night.on_some_rows(answer=Answer(decisions=(Decision(decision="Chose A", undo="Choose B"),)))


def strict_review(night: Draft) -> None:
    answer = night.pick(Answer(verdict="send_back"), Answer(verdict="send_back"), None)
    night.first("review", Step(answer=answer, times=night.pick(1, 3)))


def conflict(night: Draft) -> None:
    first = night.random.randrange(len(night.rows) - 2)
    for row in night.rows[first : first + 3]:
        writes = {"shared.txt": f"as {row.id} wants it\n"}
        night.first(row.id, Step(work="done", writes=writes, times=night.pick(1, 4, 4)))


def out_of_scope(night: Draft) -> None:
    for row in night.some_rows():
        row.scope = (f"{row.id}.*",)
        night.first(row.id, Step(work="done", writes={f"beside-{row.id}.txt": "more\n"}))


def broken_suite(night: Draft) -> None:
    night.settings["SUITE"] = TEST_COMMAND
    night.on_some_rows(work="done", writes={"README.md": None})


def slow_check(night: Draft) -> None:
    for row in night.some_rows():
        row.check = f"sleep {night.pick(30, 300, 4000)} && grep -q done {row.id}.txt"


def wrong_output(night: Draft) -> None:
    for row in night.some_rows():
        row.check, row.expect = f"cat {row.id}.txt", "9 passed"
        night.first(row.id, Step(writes={f"{row.id}.txt": night.pick("8 passed\n", "9 passed\n")}))


def bootstrap(night: Draft) -> None:
    night.settings["BOOTSTRAP"] = night.pick(*["sleep 20 && touch built"] * 9, "false")
    if night.chance(0.5):
        night.on_some_rows(ends=night.pick("ok", "limit"), work="done", writes={"built": None})


def night_cap(night: Draft) -> None:
    night.settings["NIGHT_CAP_USD"] = night.pick("3", "8", "20")
    if night.chance(0.3):
        night.settings["BILLING"], night.account.api_key = "api", "environment"


def window_cap(night: Draft) -> None:
    night.settings["WINDOW_CAP_USD"] = night.pick("4", "10")


def small_attempts(night: Draft) -> None:
    night.settings[night.pick("BUDGET_USD", "MAX_TURNS")] = night.pick("3", "6")


def spent_week(night: Draft) -> None:
    night.account.plan = {**night.account.plan, "seven_day": 100}
    night.account.used = {**night.account.used, "seven_day": night.pick(0.8, 0.95)}
    night.account.resets = {**night.account.resets, "seven_day": night.pick(3.0, 50.0) * HOUR}
    night.settings["WEEKLY_RESERVE_PCT"] = night.pick("0", "10", "10")


def overage(night: Draft) -> None:
    small_plan(night)
    night.account.overage = True
    night.settings["ALLOW_OVERAGE"] = night.pick("0", "0", "1")


def stray_key(night: Draft) -> None:
    night.account.api_key = night.pick("environment", "environment", "environment", "settings")


def fresh_window(night: Draft) -> None:
    night.settings["FRESH_AT"] = night.pick("02:00", "04:30", "09:00")
    if night.chance(0.4):  # The first row is still running when the window ends.
        night.account.used = {**night.account.used, "five_hour": 0.1}
        night.account.resets = {**night.account.resets, "five_hour": HOUR}
        night.first(night.rows[0].id, Step(takes=2 * HOUR, costs=2))


def night_share(night: Draft) -> None:
    night.account.plan = {**night.account.plan, "seven_day": night.pick(40, 100)}
    night.settings["NIGHT_SHARE_PCT"] = night.pick("10", "25")


def cheap_first(night: Draft) -> None:
    night.settings["MODELS"] = night.pick("sonnet,opus", "haiku,opus")
    night.on_some_rows(work="partial")


def spoilt_session(night: Draft) -> None:
    night.on_some_rows(ends="error", says=SPOILT, times=night.pick(1, 2))


def second_engine(night: Draft) -> None:
    night.settings["ENGINES"] = night.pick("claude,codex", "claude,codex", "codex,claude", "codex")
    codex = night.codex_account
    codex.plan, codex.overage = {"five_hour": night.pick(6, 15, 100)}, night.chance(0.3)
    if night.chance(0.3):
        kind: TroubleKind = night.pick("transient", "auth", "limit")
        codex.troubles = (Trouble(kind=kind, at=night.moment(), lasts=night.span()),)
    if night.chance(0.3):
        night.pick(*night.rows).engine = night.pick("claude", "codex")
    if night.chance(0.2):
        night.settings["MAX_TURNS"] = "6"


def cron_jobs(night: Draft) -> None:
    for number in night.times():
        job = Job(label=f"job-{number}", every=night.pick(30 * MINUTE, HOUR, 2 * HOUR))
        job.first, job.model = night.moment(), night.pick("", "sonnet")
        job.on_open = night.pick("skip", "wait", "catch-up")
        night.jobs.append(job)


def failing_job(night: Draft) -> None:
    ends: Ending = night.pick("error", "limit", "transient", "auth")
    night.first("job", Step(ends=ends, times=night.pick(1, 3)))


def _trouble(night: Draft, kind: TroubleKind) -> None:
    for _ in night.times(2):
        night.account.troubles += (Trouble(kind=kind, at=night.moment(), lasts=night.span()),)
