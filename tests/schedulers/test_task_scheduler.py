import os
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from awayrun.errors import OperatorError
from awayrun.system.schedulers.backends import Registration, task_xml
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.schedulers.records import Timetable
from support.programs import put_on_path
from support.real_processes import posix_only

PWSH = shutil.which("pwsh")

# Windows's own cmdlets, as far as our scripts use them, over a folder of XML files.
CMDLETS = """
function Register-ScheduledTask($TaskName, $Xml, [switch]$Force) {
    if ($TaskName -eq 'away-denied') { throw 'Access is denied.' }
    Set-Content "$PSScriptRoot/$TaskName.xml" $Xml
}
function Get-ScheduledTask {
    Get-ChildItem "$PSScriptRoot/*.xml" | ForEach-Object { [pscustomobject]@{
        TaskName = $_.BaseName; TaskPath = '\\'
        Description = ([xml](Get-Content -Raw $_)).Task.RegistrationInfo.Description
    } }
}
function Start-ScheduledTask($TaskName) { New-Item "$PSScriptRoot/$TaskName.started" }
function Unregister-ScheduledTask {
    [CmdletBinding(SupportsShouldProcess)] param([Parameter(ValueFromPipeline)]$Task)
    process { Remove-Item "$PSScriptRoot/$($Task.TaskName).xml" }
}
Invoke-Expression ([Text.Encoding]::Unicode.GetString([Convert]::FromBase64String($env:SCRIPT)))
"""


def fields(xml):
    return {node.tag.partition("}")[2]: node.text for node in ElementTree.fromstring(xml).iter()}


def test_the_task_keeps_text_and_undoes_the_defaults():
    argv = ["C:\\R&D 日本\\pythonw.exe", "-m", "C:\\a b\\<x>.json"]
    found = fields(task_xml(Registration("away-x", argv, Timetable(15, 0), "a <b> & {c}", True)))
    expected = {
        "Command": '"C:\\R&D 日本\\pythonw.exe"',
        "Arguments": '-m "C:\\a b\\<x>.json"',
        "Description": "a <b> & {c}",
        "Interval": "PT15M",
        "ExecutionTimeLimit": "PT0S",
        "StopIfGoingOnBatteries": "false",
        "WakeToRun": "true",
    }
    assert {name: found[name] for name in expected} == expected


def test_a_daily_task_does_not_repeat():
    found = fields(task_xml(Registration("away-x", ["py"], Timetable(1440, 365), "", False)))
    assert "Repetition" not in found
    assert found["StartBoundary"].endswith("T06:05:00")


@pytest.mark.machine
@posix_only
@pytest.mark.skipif(not PWSH, reason="needs PowerShell")
def test_powershell_runs_the_scripts(make_task, tmp_path, home, monkeypatch):
    folder = tmp_path / "windows"
    pwsh = shlex.join([PWSH, "-NoProfile", "-File", str(folder / "cmdlets.ps1")])
    offline = "POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off"
    settings = f"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 {offline} HOME={home}"
    path = shlex.quote(f"{os.path.dirname(PWSH)}:{os.environ['PATH']}")
    put_on_path(monkeypatch, folder, "powershell", f"{settings} PATH={path} SCRIPT=$4 exec {pwsh}")
    (folder / "cmdlets.ps1").write_text(CMDLETS)
    monkeypatch.setenv("AWAY_SCHEDULER", "task-scheduler")
    scheduler, task = default_scheduler(), make_task(name="away-it’s $x")
    scheduler.install(task)
    scheduler.start_now(task.name)
    (registered,) = folder.glob("*.xml")
    assert task.description in fields(registered.read_text())["Description"]
    assert registered.with_suffix(".started").exists()
    assert scheduler.names() == [task.name]
    scheduler.remove(task.name)
    assert not registered.exists()
    with pytest.raises(OperatorError, match=r"refused: Access is denied\.$"):
        scheduler.install(make_task(name="away-denied"))
