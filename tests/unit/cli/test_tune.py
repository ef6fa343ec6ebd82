"""`tune --dry-run`: from a command line to an Experiment, which needs no cluster."""

import re
import shlex

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.cli import data, run
from tests.harness.manual import section
from tests.harness.objects import batch_job
from watcher.cli import tune
from watcher.client.errors import InputError
from watcher.client.tune.parameters import Parameters

DRY_RUN = ("tune", "e", "--dry-run")
USUAL = ("--maximize", "acc", "--image", "trainer:1")


def spec_of(command, *options, **more):
    printed = run(*DRY_RUN, *(options or USUAL), "--", *shlex.split(command), **more).stdout
    return yaml.safe_load(printed)["spec"]


def container_of(spec):
    return spec["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]


def with_template(job, command):
    text = job if isinstance(job, str) else yaml.safe_dump(job)
    return spec_of(command, "--maximize", "acc", "--template", "-", stdin=text)


@pytest.mark.parametrize(
    ("text", "kind", "space"),
    [
        ("{8..128}", "int", {"min": "8", "max": "128"}),
        ("{-3..3}", "int", {"min": "-3", "max": "3"}),
        ("{0.0..0.5}", "double", {"min": "0.0", "max": "0.5"}),
        ("{0...5}", "double", {"min": "0", "max": ".5"}),
        ("{1e-4..1e-1:log}", "double", {"min": "1e-4", "max": "1e-1", "distribution": "logUniform"}),
        ("{ 1 .. 512 : log }", "int", {"min": "1", "max": "512", "distribution": "logUniform"}),
        ("{16..128..16}", "int", {"min": "16", "max": "128", "step": "16"}),
        ("{adam, sgd}", "categorical", {"list": ["adam", "sgd"]}),
        ("{n,y,1e3,null}", "categorical", {"list": ["n", "y", "1e3", "null"]}),
        ("{16,32,1e3}", "discrete", {"list": ["16", "32", "1e3"]}),
    ],
)
def test_a_range_becomes_a_parameter(text, kind, space):
    parameters = spec_of(f"train --x '{text}'")["parameters"]
    assert parameters == [{"name": "x", "parameterType": kind, "feasibleSpace": space}]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("t --lr R -b R", "t --lr <lr> -b <b>"),
        ("t --lr=R model.depth=R +extra=R", "t --lr=<lr> model.depth=<model.depth> +extra=<extra>"),
        ("t --betas R R", "t --betas <betas> <betas-2>"),
        ("t data R", "t data <arg2>"),
        ("t --out=dir R", "t --out=dir <arg2>"),
        ("env LR=R t", "env LR=<LR> t"),
        (
            """t -c '{"a": 1, "b": 2}' {name} {{a,b}} -x R""",
            """t -c '{"a": 1, "b": 2}' {name} {a,b} -x <x>""",
        ),
        ("t '$(HOME); rm *' '$HOME' '' -x R", "t '$$(HOME); rm *' '$HOME' '' -x <x>"),
    ],
)
def test_a_parameter_is_named_after_its_flag_and_other_words_stay(command, expected):
    words = container_of(spec_of(re.sub(r"\bR\b", "{1..9}", command)))["command"]
    assert words == shlex.split(re.sub("<(.*?)>", r"${trialParameters.\1}", expected))


@given(st.text("{}$().,:=-'\" 019ae"))
def test_any_word_is_a_range_or_an_error_or_reaches_the_program_unchanged(word):
    ranges = Parameters()
    try:
        [result] = ranges.in_command([word])
    except InputError:
        return
    if not ranges.by_name and "{{" not in word:
        assert "$(" not in result.replace("$$", "")  # which Kubernetes would expand
        assert result.replace("$$", "$") == word


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("t --optimizer adam sgd", "A shell expands an unquoted {a,b}"),
        ("t --optimizer=adam --optimizer=sgd", "your shell has expanded a range to '--optimizer=adam"),
        ("t --hidden 8 9 10 11 12", "your shell has expanded a range to '8 9 10 11 ...'"),
        ("t --x {1-9}", "is not a range: write {LOW..HIGH}"),
        ("t --x {1..9:lin}", "is not a range"),
        ("t --x {0,1..0,5}", "is not a range"),
        ("t --x {1e-4,1e-1:log}", "is not a range"),
        ("t --x {a, b}", "lacks its closing brace"),
        ("t --x {a,,b,}", "more than one empty choice"),
        ("t --x \u2018{1..9}\u2019", "still has its quotes"),
        ("t --x {1e-4..1e-1}:log", "is not a range"),
        ("t --x {a{1,2},b}", "a range within a choice"),
        ("t --x a{1,2}:words", "text before its range"),
        ("t x={1,2}:words", "cannot be split"),
        ("t --x {1,} 2", "the rest of --x would stay"),
        ("sh -c {1..9}", "program text after -c stays text"),
        ("t --x {9..1}", "the range of x"),
        ("t --x {0..1.0:log}", ":log needs"),
        ("t --x ${trialParameters.x}", "has a placeholder"),
    ],
)
def test_a_bad_command_gets_its_cause(command, says):
    assert says in run(*DRY_RUN, *USUAL, "--", *command.split(), code=2).stderr


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--image i", "--maximize METRIC or --minimize METRIC"),
        ("--maximize a", "--local for this machine, or --image"),
        ("--maximize a --local --cpus 1", "cannot heed --cpus"),
        ("--maximize a --local --gpus 1.5", "must be a whole number"),
        ("--maximize a --image i --gpus 0.5", "must be a whole number"),
        ("--maximize a --image i --in-place", "add --local"),
        ("--maximize a --local --share ..", "use --in-place"),
        ("--maximize a --local --context c", "leave out --kubeconfig and --context"),
        ("--maximize a --image i --memory 16", "as in 512Mi or 16Gi"),
        ("--maximize a --image i --memory 16GB", "as in 512Mi or 16Gi"),
        ("--maximize a --image i --cpus 1,5", "number of cores"),
        ("--maximize a --image i --max-time soon", "--max-time"),
        ("--maximize a --local --baseline arg=3", "no parameter 'arg' (did you mean arg1?)"),
        ("--maximize a --local --baseline arg1=10", "--baseline arg1 is '10'"),
        ("--maximize a --local --baseline arg1", "takes NAME=VALUE"),
        ("--maximize a --local --only-if arg1 b=1", "no parameter 'b'"),
        ("--maximize a --local --algorithm randon", "--algorithm is 'randon' (did you mean random?)"),
        ("--maximize a --local --algorithm hyperband", "--algorithm-setting"),
        ("--maximize a --local --continue", "cannot go with"),
        ("--maximize a --image i --set-in c.yaml a={1,2}", "use --code, or --local"),
        ("--maximize a --local --set-in absent.yaml a={1,2}", "No such file"),
        ("--maximize a --local --metrics-from ../m.csv", "outside the current folder"),
        ("--maximize a --local --in-place --metrics-from m.csv", "write them into {trial.dir}"),
        ("--maximize a --image i --metrics-from m.csv", "needs --code, or an absolute path"),
        ("--maximize a --image i --goal nan", "must be a finite number"),
    ],
)
def test_a_bad_option_gets_its_remedy(options, says):
    assert says in run(*DRY_RUN, *options.split(), "--", "t", "{1..9}", code=2).stderr


def test_a_forgotten_separator_and_a_partly_expanded_command_are_pointed_out():
    assert "Write -- before the command" in run(*DRY_RUN, *USUAL, "t", "--lr", "{1..9}", code=2).stderr
    assert "give the search a NAME" in run("tune", *USUAL, "--", "python", "t.py", "{1..9}", code=2).stderr
    assert "move --local" in run(*DRY_RUN, "--maximize=a", "--", "t", "{1..9}", "--local", code=2).stderr
    assert "may have expanded" in run(*DRY_RUN, *USUAL, "--", "t", "a=1", "a=2", "b={1..9}").stderr


def test_the_options_reach_the_experiment_and_check_accepts_it():
    options = (
        "--minimize loss --minimize cost --metric acc --step epoch --parallel 8 --max-time 1h30m "
        "--max-compute 10h --max-trial-time 90s --image i:1 --gpus 2 --cpus 4 --memory 16Gi --queue gpus"
    )
    printed = run(*DRY_RUN, *options.split(), "--", "t", "--x", "{1..9}").stdout
    spec = yaml.safe_load(printed)["spec"]

    assert data("check", "-", stdin=printed)["problems"] == []
    assert spec["objective"] == {
        "type": "minimize",
        "objectiveMetricName": "loss",
        "additionalObjectives": [{"type": "minimize", "metricName": "cost"}],
        "additionalMetricNames": ["acc"],
        "stepMetricName": "epoch",
    }
    budgets = ("maxTrialCount", "parallelTrialCount", "activeDeadlineSeconds", "maxTrialSeconds")
    assert [spec.get(each) for each in budgets] == [None, 8, 5400, 36000]
    template = spec["trialTemplate"]
    assert (template["activeDeadlineSeconds"], template["onDeadline"]) == (90, "Keep")
    assert template["trialSpec"]["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "gpus"}
    limits = {"memory": "16Gi", "nvidia.com/gpu": "2"}
    assert container_of(spec)["resources"] == {"requests": {"cpu": "4", **limits}, "limits": limits}


def test_the_defaults_are_auto_search_and_stopping():
    spec = spec_of("t {1..9}")
    assert spec["algorithm"] == spec["earlyStopping"] == {"algorithmName": "auto"}
    assert (spec["maxTrainings"], container_of(spec)["image"]) == (20, "trainer:1")
    assert "maxTrialCount" not in spec


def test_the_manuals_template_gets_the_command_at_its_marker():
    text = re.search("```yaml\n(.*?)```", section("commands.md", "tune"), re.DOTALL)[1]
    job = with_template(text, "train.py --lr {1..9}")["trialTemplate"]["trialSpec"]
    [container] = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"]
    assert container["command"] == ["torchrun", "train.py", "--lr", "${trialParameters.lr}"]


def test_a_saved_job_loses_its_name_and_gets_the_command():
    saved = batch_job() | {"metadata": {"name": "old", "uid": "1", "labels": {"a": "b"}}, "status": {}}
    spec = with_template(saved, "t {1..9}")
    job = spec["trialTemplate"]["trialSpec"]
    assert (job["metadata"], "status" in job) == ({"labels": {"a": "b"}}, False)
    assert container_of(spec)["command"] == ["t", "${trialParameters.arg1}"]


def test_a_template_may_have_the_ranges_itself():
    job = batch_job()
    job["spec"]["template"]["spec"]["containers"][0] |= {
        "args": ["--lr", "{1..9}"],
        "env": [{"name": "ACT", "value": "{relu,tanh}"}],
    }
    assert [each["name"] for each in with_template(job, "")["parameters"]] == ["lr", "ACT"]


def test_a_command_that_a_shell_reads_is_quoted():
    ray = {"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": {"entrypoint": "{command}"}}
    job = with_template(ray, "t 'a; b' --x '{c d,e}'")["trialTemplate"]["trialSpec"]
    assert job["spec"]["entrypoint"] == "t 'a; b' --x '${trialParameters.x}'"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a: [", "line 1"),
        ("{apiVersion: v1, kind: Pod}\n---\n{apiVersion: v1, kind: Pod}", "holds 2 objects"),
        ("{apiVersion: kubeflow.org/v1beta1, kind: Experiment}", "must be a job"),
        ("{apiVersion: v1, kind: Pod, spec: {containers: [{args: [{a,b}]}]}}", "{a,b} without quotes"),
    ],
)
def test_a_bad_template_gets_its_cause(text, says):
    options = ("--maximize", "a", "--template", "-")
    assert says in run(*DRY_RUN, *options, "--", "t", "{1..9}", stdin=text, code=1).stderr


@pytest.mark.parametrize(
    ("where", "folder", "port"), [("--local", "$(TRIAL_DIR)", "$(TRIAL_PORT)"), ("--image=i", ".", "29500")]
)
def test_a_trials_own_words_are_filled_in_anywhere_in_an_argument(where, folder, port):
    spec = spec_of(
        "t {1..9} --out={trial.dir}/{trial.name}.pt h:{trial.port} ${trial.dir}", "--maximize=a", where
    )
    assert container_of(spec)["command"][2:] == [
        f"--out={folder}/$(KATIB_TRIAL_NAME).pt",
        f"h:{port}",
        "${trial.dir}",
    ]
    assert "write {trial.name}," in run(*DRY_RUN, *USUAL, "--", "t", "{1..9}", "{trial.id}", code=2).stderr


def test_what_the_user_knows_reaches_the_spec():
    options = (
        "--maximize a --local --algorithm tpe --seed 7 --warm-start old --only-if momentum opt=sgd,rms "
        "--baseline opt=sgd --baseline lr=0.001 --baseline amp=false"
    )
    words = ["t", "--opt", "{adam,sgd,rms}", "--momentum", "{0.0..1.0}", "--lr", "{1e-3,1e-2}", "{--amp,}"]
    done = run(*DRY_RUN, *options.split(), "--", *words)

    spec = yaml.safe_load(done.stdout)["spec"]
    seed = {"name": "random_state", "value": "7"}
    assert spec["algorithm"] == {"algorithmName": "tpe", "algorithmSettings": [seed]}
    assert spec["warmStart"] == {"experiments": ["old"]}
    assert spec["conditionalParameters"] == {"momentum": {"opt": ["sgd", "rms"]}}
    assert spec["baseline"] == {"opt": "sgd", "lr": "1e-3", "amp": ""}
    assert "momentum: a number from 0.0 to 1.0, only if opt is sgd or rms" in done.stderr
    assert "add --baseline momentum=VALUE" in done.stderr
    assert data("check", "-", stdin=done.stdout)["problems"] == []


@pytest.mark.parametrize(
    ("path", "kind", "place"),
    [
        ("./train.log", "File", {"path": "train.log", "kind": "File"}),
        ("{trial.dir}/{trial.name}/m.CSV", "File", {"path": "*/m.CSV", "kind": "File", "format": "CSV"}),
        ("runs/", "TensorFlowEvent", {"path": "runs", "kind": "Directory"}),
        ("runs/events.out.tfevents.*", "TensorFlowEvent", {"path": "runs", "kind": "Directory"}),
    ],
)
def test_the_look_of_a_path_chooses_its_collector(path, kind, place):
    collector = spec_of("t {1..9}", "--maximize=a", "--local", "--metrics-from", path)["metricsCollectorSpec"]
    assert collector == {"collector": {"kind": kind}, "source": {"fileSystemPath": place}}


def test_the_help_has_each_option_once_and_a_first_search_on_its_first_screen():
    text = run("tune", "--help").stdout
    listed = re.findall(r"^  (?:-\w, )?(--[-\w]+)", text, re.MULTILINE)
    flags = [max(each.opts, key=len) for each in tune.command.params if each.opts[0].startswith("-")]
    assert sorted(listed) == sorted([*flags, "--help"])
    assert text.partition("Start from")[0].count("\n") <= 24
