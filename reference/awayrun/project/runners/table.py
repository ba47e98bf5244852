"""What is known about each test runner. To support another runner, add an entry."""

from dataclasses import dataclass

from awayrun.project.runners import summaries
from awayrun.project.runners.summaries import Reader, labels_first, numbers_first


@dataclass(frozen=True)
class Runner:
    """A test runner. The strings are regular expressions, and an empty one matches nothing."""

    name: str
    # The start of a command that runs it.
    command: str
    summary: Reader
    # A line that shows that it has started.
    banner: str = ""
    # An option with which it runs no tests, or prints no summary that is known here.
    silent_option: str = ""
    # The files and variables that give it more options, and a setting there that is silent too.
    settings: tuple[str, ...] = ()
    silent_setting: str = ""
    # Its one group that matches is the name of a failing test.
    failure: str = ""
    # The same, for output in which `failure` matches nothing.
    other_failure: str = ""
    # Its one group that matches is the error. The search starts at the failing test's name, or
    # at `details` if the runner prints the error earlier. NAME stands for the test's name.
    error: str = ""
    details: str = ""
    # The runners whose summaries it passes on, which would then be counted twice.
    includes: tuple[str, ...] = ()
    # Where it writes JUnit XML files, as glob patterns.
    reports: tuple[str, ...] = ()


_NEXT_LINE = r"^ *(\S.*)"
_OUTCOMES = r"(?:passed|failed|skipped|todo|pending|total|expected fail)"
_NO_DEFAULT_REPORTER = r"\breporters['\"]?: *(?![\s\S]{0,300}?['\"](?:default|verbose|dot)['\"])"

RUNNERS = (
    Runner(
        "pytest",
        r"pytest(?:-3)?|py\.test",
        summaries.pytest,
        banner=r"^=+ test session starts =+$",
        silent_option=r"--co|--collect-?only|--fixtures\S*|--markers|--setup-(?:only|plan)"
        r"|--cache-show|-p ?no:terminal\S*|--verbosity[= ]-[2-9]|--tap\S*|--teamcity|--rich|-VV?",
        settings=(
            *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
            *("pyproject.toml", "tox.ini", "setup.cfg", "PYTEST_ADDOPTS"),
        ),
        failure=r"^(?:FAILED|ERROR) ([^\s:]+\.\w+(?:::.+?)?)(?: - .*)?$",
        other_failure=r"^_{3,} (?:ERROR (?:at \w+ of|collecting) )?(\S*[tT]est\S*) _{3,}$",
        error=r"^E +(\S.*)",
        details=r"^=+ (?:ERRORS|FAILURES) =+$",
    ),
    Runner(
        "unittest",
        r"unittest|(?:manage\.py|django|django-admin) test",
        summaries.unittest,
        banner=r"^Found \d+ test\(s\)\.$",
        silent_option=r"--testrunner",
        failure=r"^={70}\n(?:FAIL|ERROR): (.+)",
        error=r"^(?!ImportError: Failed to import test)([\w.]+(?:Error|Exception|Exist)\b.*)",
    ),
    Runner(
        "jest",
        r"jest(?:\.js)?|(?:react-scripts|craco) test",
        numbers_first(rf"(?<=total\n)Tests: +(?:\d+ {_OUTCOMES}(?:, )?)+$|^No tests found, exit"),
        silent_option=r"--json|--listTests|--showConfig|--clearCache|--reporters(?![= ]default)|-v",
        settings=(
            *(f"jest.config.{e}" for e in ("js", "ts", "mjs", "cjs", "json")),
            "package.json",
        ),
        silent_setting=_NO_DEFAULT_REPORTER,
        failure=r"^  ● (?!Console$|Test suite failed)(.+)|^ ?FAIL +(.+)(?=\n+  ● Test suite fail)",
        error=r"^    (\S.*)",
    ),
    Runner(
        "vitest",
        r"vitest(?:\.mjs)?(?! (?:list|bench|init)\b)",
        numbers_first(
            rf"^ +Tests  (?:no tests|(?:\d+ {_OUTCOMES}[ |]+)+\(\d+\))$|^No test files found, exit"
        ),
        banner=r"^ RUN  v\d+\.\d+\.\d+ ",
        silent_option=r"--reporters?(?![= ](?:default|verbose|dot|basic))|-v",
        settings=tuple(
            f"{n}.config.{e}" for n in ("vitest", "vite") for e in ("ts", "js", "mts", "mjs")
        ),
        silent_setting=_NO_DEFAULT_REPORTER,
        failure=r"^ FAIL  (\S.* > .+|\S+(?= \[ ))",
        error=r"^(\w.*)",
    ),
    Runner(
        "mocha",
        r"_?mocha(?:\.js)?",
        numbers_first(r"^  \d+ passing \(\d+\w+\)$(?:\n  \d+ (?:pending|failing)$){0,2}"),
        silent_option=r"(?:-R|--reporter)(?![= ](?:spec|dot|list|min|progress|tap)\b)"
        r"|--list-\S+|-V",
        settings=(
            *(f".mocharc.{e}" for e in ("js", "cjs", "json", "jsonc", "yml", "yaml")),
            *("test/mocha.opts", "package.json", "MOCHA_OPTIONS"),
        ),
        silent_setting=r"(?<!-)\breporter['\"]?: *+"
        r"(?!\[|['\"]?(?:spec|dot|list|min|progress|tap)\b)",
        failure=r"(?<=\n\n)  \d+\) (?!(?:Failure|Error):$)(.+(?:\n {7,}\S.*){0,5}):$",
    ),
    Runner(
        "node:test",
        r"(?:node|tsx)(?: \S+)*? --test",
        summaries.node,
        silent_option=r"--test-reporter(?![= ](?:spec|tap)\b)|--test-reporter-destination",
        settings=("NODE_OPTIONS",),
        failure=r"^test at .*\n✖ (.+) \([\d.]+ms\)$",
        other_failure=r"^ *✖ (.+) \([\d.]+ms\)$",
    ),
    Runner(
        "TAP",
        r"tape|tap",
        summaries.tap,
        banner=r"^TAP version \d+$",
        silent_option=r"(?:-R|--reporter)(?![= ]?tap\b)\S*|report|plugin|build|list|config|-v",
        settings=(".taprc",),
        silent_setting=r"\breporter: *+(?!tap\b)",
        failure=r"^ *not ok \d+ (?:- )?(?!.*(?i:# todo))(.+?)(?: # time=.*)?$"
        r"(?!(?:\n +\S.*){1,5}?\n +failureType: 'subtestsFailed')",
        error=r"^ +(?:error|message): (?!'test failed')(?:[|>]-?\n +)?(.+)"
        r"|^ +(\w*Error\b.*)|^# +(`.* failed.*)",
    ),
    Runner(
        "ava",
        r"ava",
        numbers_first(
            r"^  ─\n(?:\n?  \d+ (?:tests? (?:passed|failed|skipped|todo)|known failures?"
            r"|uncaught exceptions?)(?: \[[\d:]+\])?$)+"
        ),
        silent_option=r"reset-cache|debug",
        failure=r"^  ✘ \[fail\]: (.+)",
    ),
    Runner(
        "uvu",
        r"uvu",
        summaries.uvu,
        failure=r"^   FAIL  (?:.* )?\"(.+)\"$",
        error=_NEXT_LINE,
    ),
    Runner(
        "jasmine",
        r"jasmine",
        numbers_first(r"^(?:\d+ specs?, \d+ failures?.*|No specs found)(?=\nFinished in )"),
        silent_option=r"--reporter|init|examples|enumerate|-v",
        failure=r"^\d+\) (.+)\n  Message:",
        error=_NEXT_LINE,
    ),
    Runner(
        "bun",
        r"bun test",
        numbers_first(r"^ +\d+ pass\n(?: +\d+ (?:skip|todo|filtered out)\n){0,3} +\d+ fail$"),
        banner=r"^bun test v\d",
        failure=r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$",
        details=r"^bun test v\d",
    ),
    Runner(
        "go",
        r"go(?: -C \S+)? test",
        summaries.go,
        silent_option=r"--?(?:c|n|json|list|bench|fuzz|v=false|count[= ]0|run[= ]\^\$)",
        settings=("GOFLAGS",),
        # A test whose subtest failed is left out, in favour of that subtest.
        failure=r"^ *--- FAIL: (\S+) \(\d.*$(?!\n +--- FAIL: \1/)",
        error=r"^ +(\S+\.go:\d+: .+)|^(panic: .*)",
        details=r"^=== RUN   NAME$",
    ),
    Runner(
        "nextest",
        r"cargo(?: \+\S+)? nextest r(?:un)?",
        numbers_first(r"^ +Summary \[ *[\d.]+s\] \d+(?:/\d+)? tests? run: .*"),
        banner=r"^ +Starting \d+ tests? across ",
        silent_option=r"--no-run|--message-format",
        failure=r"^ +FAIL \[ *[\d.]+s\] (?:\([ \d/]+\) )?(.+)",
        error=r"panicked at .*:\n *(.+)",
    ),
    Runner(
        "cargo",
        r"cargo(?: [+-]\S+)* (?:test|t)",
        summaries.cargo,
        banner=r"^ +Running (?:unittests|tests/)\S* .*\)\n\nrunning \d+ tests?$",
        silent_option=r"--no-run|--list|--format(?![= ](?:pretty|terse))|--bench(?:es)?",
        settings=("Cargo.toml",),
        silent_setting=r"^\[\[test\]\][^\[]{0,300}^harness *= *false",
        failure=r"^---- (.+) stdout ----$",
        error=r"panicked at .*:\n(.+)|(panicked at .*|^Error: .*)",
    ),
    Runner(
        "maven",
        r"mvnw?(?: \S+)*? (?:test|verify|surefire:test)",
        labels_first(
            r"^(?:\[\w+\] )?(?:Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+"
            r"(?:, Flakes: \d+)?|No tests to run\.|Tests are skipped\.)$"
        ),
        banner=r"^(?:\[INFO\] )? T E S T S$",
        silent_option=r"-q|--quiet|-l|--log-file|-D ?(?:skipTests|maven\.test\.skip)|-v"
        r"|-D\S*[lL]ogLevel",
        settings=(".mvn/maven.config", ".mvn/jvm.config", "MAVEN_ARGS", "MAVEN_OPTS"),
        failure=r"^(?:\[ERROR\] )?(?!Tests run)(\S+)(?: --)? +"
        r"Time elapsed: .*<<< (?:FAILURE|ERROR)!",
        error=_NEXT_LINE,
        reports=("**/target/surefire-reports/TEST-*.xml", "**/target/failsafe-reports/TEST-*.xml"),
    ),
    Runner(
        "gradle",
        r"gradlew?(?: \S+)*? (?<!-x )(?:\S*:)?(?:test\w*(?<!Classes)|\w+Test|check)",
        numbers_first(r"^\d+ tests? completed, \d+ failed.*"),
        # Gradle prints counts only after a failure.
        silent_option=r"\S+",
        failure=r"^(\w.* > .+) FAILED$",
        error=_NEXT_LINE,
        reports=("**/build/test-results/**/TEST-*.xml",),
    ),
    Runner(
        "ctest",
        r"ctest",
        summaries.ctest,
        banner=r"^Test project \S.*\n +Start +\d+: ",
        silent_option=r"-[QNSD]|--quiet|--show-only|--print-labels|--list-presets|--build-and-test",
        failure=r"^\t *\d+ - (.+) \((?!Skipped|Disabled)[\w ]+\)",
    ),
    Runner(
        "rspec",
        r"rspec",
        numbers_first(r"(?<=\)\n)\d+ examples?, \d+ failures?.*"),
        silent_option=r"(?:-f|--format)(?![= ]?(?:p|d))\S*|-o|--out|--init|-v",
        settings=(".rspec", "SPEC_OPTS"),
        failure=r"^  \d+\) (.+)\n     (?=Failure/Error)",
        error=r"^ {7}(\S.*(?:\n {7,}\S.*)?)",
    ),
    Runner(
        "minitest",
        r"rails test|ruby(?: -\S+(?: lib| test)?)* \S+_test\.rb",
        numbers_first(r"^\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, .*"),
        banner=r"^Run options: .*--seed \d+.*\n\n# Running",
        failure=r"^ *(?:\d+\) )?(?:Failure|Error):\n(.+?)(?: \[.*\])?:$",
        error=_NEXT_LINE,
    ),
    Runner(
        "phpunit",
        r"phpunit(?:\.phar)?",
        summaries.phpunit,
        banner=r"^PHPUnit \d\S* by Sebastian Bergmann.*\n\n(?:Runtime|[.SIRWFE]+ )",
        silent_option=r"--list-\S+|--no-output|--no-results|--teamcity|--printer"
        r"|--\w+-configuration",
        settings=("phpunit.xml", "phpunit.xml.dist"),
        silent_setting=r"printerClass",
        failure=r"^\d+\) ([\w\\]+::.+)",
        error=_NEXT_LINE,
    ),
    Runner(
        "dotnet",
        r"dotnet test",
        labels_first(
            r"^(?:Passed|Failed|Skipped)! +- Failed: .*Total: +\d+"
            r"|^No test (?:is available|matches)"
            r"|^Test summary: total: .*|^Total tests: \d+(?:\n +(?:Passed|Failed|Skipped): \d+)+"
            r"|^ +total: \d+\n +failed: \d+\n +succeeded: \d+\n +skipped: \d+"
        ),
        silent_option=r"-t|--list-tests|(?:-v|--verbosity)[ :=]q\S*",
        failure=r"^  Failed (\S+) \[.*\]\n  Error Message:",
        error=_NEXT_LINE,
    ),
    Runner(
        "prove",
        r"prove",
        summaries.prove,
        silent_option=r"-D|--dry|--formatter|-V",
        settings=(".proverc",),
        failure=r"^#   Failed test '(.+)'",
        error=r"^# +(got: .*\n.*)",
        includes=("TAP",),
    ),
    Runner(
        "bats",
        r"bats",
        numbers_first(r"^\d+ tests?, \d+ failures?(?:, \d+ [a-z ]+)*(?: in \d+ seconds)?$"),
        silent_option=r"-c|--count|(?:-F|--formatter)(?![= ](?:tap|pretty))|-v",
        failure=r" ✗ (.+)(?=\n +\((?:in test file|from function))",
        error=r"^ +(`.* failed.*)",
    ),
)
