"""From a typed command to what a script parses, and on to the commands of `best` and `rerun`."""

import argparse
import json
import re
import shlex

import click
import msgspec
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from watcher.api.experiment import read_experiment
from watcher.client.command_line import unescape, words_of
from watcher.client.errors import ClientError
from watcher.client.jobs import arguments_for, containers_in, tuned_container
from watcher.client.metric_options import MetricOptions
from watcher.client.rerun import read_settings, rerun_spec
from watcher.client.tune.experiment import draft
from watcher.client.tune.options import TuneOptions
from watcher.client.tune.pods import Site
from watcher.client.validation import built_in, validate

AROUND = built_in()


class Search:
    """The Experiment of a command, with the controller's own rendering of it."""

    def __init__(self, command, **options):
        words = shlex.split(command) if isinstance(command, str) else command
        given = TuneOptions(MetricOptions(maximize=("a",)), image="i", **options)
        self._use(draft("e", words, given, Site(), AROUND, lambda _: None)["spec"])

    def _use(self, spec):
        self.spec = spec
        metadata = {"name": "e", "namespace": "default", "uid": "1", "resourceVersion": "1"}
        self.experiment = read_experiment(msgspec.json.encode({"metadata": metadata, "spec": spec}))
        self._prepared = validate({"metadata": metadata, "spec": spec}, AROUND)
        self.space = self._prepared.search.space

    def command(self, point):
        [container] = containers_in(self._prepared.template.job("t", point), "", AROUND)
        return [unescape(word) for word in words_of(container)]

    def arguments(self, point):
        return arguments_for(self.experiment, tuned_container(self.experiment, AROUND), point)

    def reruns(self, *settings):
        self._use(rerun_spec(self.experiment, self.spec, self.space.at(0), read_settings(settings), AROUND))
        return [self.command(point) for point in self.spec["initialPoints"]]


@pytest.mark.parametrize(
    ("typed", "name", "commands"),
    [
        ("'widths={[32,32],[64,64]}'", "widths", ["widths=[32,32]", "widths=[64,64]"]),
        ("--k '{(1,1),(3,3)}'", "k", ["--k (1,1)", "--k (3,3)"]),
        ("""--layers '{"8,8","4"}'""", "layers", ["--layers 8,8", "--layers 4"]),
        ("""'s={"a,b",c}'""", "s", ["""'s="a,b"'""", "s=c"]),
        ("""--say "{don't,won't}" """, "say", ["""--say "don't" """, """--say "won't" """]),
        ("--arch resnet{18,34}", "arch", ["--arch resnet18", "--arch resnet34"]),
        ("--arch net{,_v2}", "arch", ["--arch net", "--arch net_v2"]),
        ("""--c '{"drop": {1..2}}'""", "drop", ["""--c '{"drop": 1}'""", """--c '{"drop": 2}'"""]),
        ("""--c '{"o": {"a","b"}}'""", "o", ["""--c '{"o": "a"}'""", """--c '{"o": "b"}'"""]),
        ("""--c '{{"a":1},{"b":2}}'""", "c", ["""--c '{"a":1}'""", """--c '{"b":2}'"""]),
        ("+l={n:{1,2},pin:true}", "n", ["+l={n:1,pin:true}", "+l={n:2,pin:true}"]),
        ("device={cuda:0,cuda:1}", "device", ["device=cuda:0", "device=cuda:1"]),
        ("--m {llama:8b,qwen:7b}", "m", ["--m llama:8b", "--m qwen:7b"]),
        ("--r {1:2,3:4}", "r", ["--r 1:2", "--r 3:4"]),
        ("-c {a,b}.yaml", "c", ["-c a.yaml", "-c b.yaml"]),
        ("--o '$(A)/{a,b}$$'", "o", ["--o $(A)/a$$", "--o $(A)/b$$"]),
        ("--verbose {--amp,}", "amp", ["--verbose --amp", "--verbose"]),
        ("--verbose {--no-amp,--amp}", "amp", ["--verbose --no-amp", "--verbose --amp"]),
        ("--decay {cosine,} --x 1", "decay", ["--decay cosine --x 1", "--x 1"]),
        ("--decay={,cosine}", "decay", ["", "--decay=cosine"]),
        ("--w '{6 6,8 8 8}:words'", "w", ["--w 6 6", "--w 8 8 8"]),
        ("'--w={6 6,8}:words'", "w", ["--w 6 6", "--w 8"]),
        ("--p '{a b,c}'", "p", ["--p 'a b'", "--p c"]),
        ("--shift {-1e-5,1e-5}", "shift", ["--shift -0.00001", "--shift 1e-5"]),
    ],
)
def test_each_point_gives_the_command_that_the_user_meant(typed, name, commands):
    search = Search(f"python t.py {typed}")
    assert [each.name for each in search.space.parameters] == [name]
    points = list(map(search.space.at, range(search.space.size)))
    assert [search.command(each)[2:] for each in points] == list(map(shlex.split, commands))


@pytest.mark.parametrize(
    "text",
    [
        "+loader={workers:2,pin:true}",
        "a={b:c,d:e}",
        '{"a": 1, "b": [1, 2], "c": {"d": "e,f"}}',
        "{'a': 1, 'b': 2,}",
        "{0: 1.0, 1: 5.0}",
        "{workers:2,pin:true}",
        "${X}",
        "${oc.env:X,default}/a",
        "{epoch}-{val_loss:.2f}-{step:,d}.pt",
        "shard-{000..099}.tar",
        "{000..099}",
        "{{workflow.name}}",
        r"\d{3}",
        r"\d{1,3}",
        "{% for a, b in x %}",
    ],
)
def test_braces_that_are_no_range_arrive_as_they_are(text):
    assert Search(["t", "--c", text, "{1,2}"]).command({"arg3": "1", "c": "1", "c-2": "1"})[2] == text


def test_program_text_stays_and_doubled_braces_are_text():
    search = Search(["python", "-u", "-c", "s = {1,2}; {a,b}", "a{{1,3}}b", "{1,2}"])
    assert search.command({"arg5": "2"})[3:] == ["s = {1,2}; {a,b}", "a{1,3}b", "2"]


@pytest.mark.parametrize(
    ("typed", "arguments"),
    [
        ("python t.py --pair {1,2} {4,5} --mix 7 {3,6}", "--pair 1 4 --mix 7 3"),
        ("python t.py --betas {1,2} 0.99 --lr {3,4} data.csv --n 1", "--betas 1 0.99 --lr 3"),
        ("python -u t.py {1,2}", "1"),
        ("python -m pkg.train lr={1,2} n=1", "lr=1"),
        ("torchrun --nproc 2 t.py {1,2}", "1"),
        ("python t.py --options a=1 b={1,2} c=3 --n 1", "--options a=1 b=1 c=3"),
        ("python t.py --verbose {,--amp} {--ema,} --arch net{1,2}", "--ema --arch net1"),
        ("env LR={1,2} python t.py", "LR=1"),
        ("t --aug {flip,crop} norm --opts LR {1,2} MODEL r50", "--aug flip norm --opts LR 1 MODEL r50"),
        ("t --optimizer {adam,sgd} data.csv", "--optimizer adam"),
    ],
)
def test_the_best_arguments_keep_each_value_with_its_flag(typed, arguments):
    search = Search(typed)
    assert search.arguments(search.space.at(0)) == arguments.split()


@pytest.mark.parametrize(
    ("typed", "setting", "last"),
    [
        ("t --seed 0 --lr {1,2}", "seed=5,6", "t --seed 6 --lr 1"),
        ("t --seed 0 --lr {1,2} --seed=0", "seed=6", "t --seed 0 --lr 1 --seed=6"),
        ("t --random-seed 0 --lr {1,2}", "random_seed=6", "t --random-seed 6 --lr 1"),
        ("t --lr {1,2}", "shift=-1e-5", "t --lr 1 --shift -0.00001"),
        ("t lr={1,2}", "w=[1,2],[3,4]", "t lr=1 w=[3,4]"),
        ("t --amp --lr {1,2}", "amp=false,true", "t --amp --lr 1"),
        ("t --amp --lr {1,2}", "amp=false", "t --lr 1"),
        ("t lr={1,2}", "+seed=6", "t lr=1 +seed=6"),
        ("t --options a.lr={1,2} --amp", "b.seed=6", "t --options a.lr=1 b.seed=6 --amp"),
        ("t --lr {1,2} --opts SEED 0 B 1", "SEED=6", "t --lr 1 --opts SEED 6 B 1"),
        ("t --amp False --lr {1,2}", "amp=true", "t --amp true --lr 1"),
        ("t {,--amp} --lr {1,2}", "amp=true", "t --amp --lr 1"),
        ("env LR={1,2} SEED=0 t", "seed=6", "env LR=1 SEED=6 t"),
        ("env LR={1,2} t", "SEED=6", "env LR=1 SEED=6 t"),
        ("env LR={1,2} t --seed 0", "seed=6", "env LR=1 t --seed 6"),
        ("sh -c 't --seed 0 --lr $1' _ {1,2}", "seed=6", "sh -c 't --seed 6 --lr $1' _ 1"),
        ("sh -c 't $@' _ --lr {1,2}", "seed=6", "sh -c 't $@' _ --lr 1 --seed 6"),
    ],
)
def test_a_rerun_passes_its_setting(typed, setting, last):
    assert Search(typed).reruns(setting)[-1] == shlex.split(last)


@pytest.mark.parametrize(
    ("typed", "setting", "says"),
    [
        ("env LR={1,2} python t.py", "seed=1", "might not get it"),
        ("sh -c 't --lr $1' _ {1,2}", "seed=1", "might not get it"),
        ("sh -c 't --seed $S $@' _ --lr {1,2}", "seed=1", "cannot be changed safely"),
        ("sh -c 't --seed 0 $1' _ {1,2}", "seed=1;ls", "cannot be changed safely"),
        ("t --amp --lr {1,2}", "amp=O2", "takes no value"),
        ("t --lr {1,2} --amp data.csv", "amp=true", "may or may not be the value"),
        ("t --lr {1,2} --amp data.csv", "amp=1", "may not be the value"),
        ("t --pair 1 2 --lr {1,2}", "pair=3", "several values"),
        ("t --c '{a: {1,2}}'", "c=3", "--set that instead"),
        ("t {--amp,}", "amp=maybe", "is a flag"),
        *(("t --lr {1,2}", f"seed={each}", "takes no range") for each in ("{1,2}", "{1..3}", "1..3")),
    ],
)
def test_a_rerun_that_cannot_pass_its_setting_is_refused(typed, setting, says):
    with pytest.raises(ClientError, match=re.escape(says)):
        Search(typed).reruns(setting)


def _read_json(text):
    return json.loads(text)["drop"]


# By name: what is typed, the keywords of argparse and of click, and the value that a script is to get.
KINDS = {
    "lr": ("--lr {1e-9..1e-1:log}", {"type": float}, {"type": float}, float),
    "shift": ("--shift {-5e-5..5e-5}", {"type": float}, {"type": float}, float),
    "offset": ("--offset={-1e20..0.0}", {"type": float}, {"type": float}, float),
    "depth": ("--depth {-3..3}", {"type": int}, {"type": int}, int),
    "arch": ("--arch resnet{18,34}", {}, {}, "resnet{}".format),
    "text": ("""--text '{a b,$x,"c,d",[1,2],é;*}'""", {}, {}, str),
    "amp": ("{--amp,}", {"action": "store_true"}, {"is_flag": True}, bool),
    "decay": ("--decay {cosine,}", {}, {}, lambda text: text or None),
    "momentum": ("--momentum {0.0..1.0}", {"type": float}, {"type": float}, float),
    "drop": ("""--drop '{"drop": {0.1..0.4}}'""", {"type": _read_json}, {"type": _read_json}, float),
    "size": (
        "--size '{64 64,128 32}:words'",
        {"nargs": "+", "type": int},
        {"nargs": 2, "type": int},
        lambda text: list(map(int, text.split())),
    ),
}
UNITS = st.lists(st.floats(0, 1), min_size=len(KINDS) + 1, max_size=len(KINDS) + 1)


def by_argparse(words):
    parser = argparse.ArgumentParser(exit_on_error=False)
    for name, (_, keywords, _, _) in KINDS.items():
        parser.add_argument(f"--{name}", **keywords)
    parser.add_argument("--opt")
    parser.add_argument("--verbose", action="store_true")
    return vars(parser.parse_args(words))


def by_click(words):
    options = [click.Option([f"--{name}"], **keywords) for name, (_, _, keywords, _) in KINDS.items()]
    options += [click.Option(["--opt"]), click.Option(["--verbose"], is_flag=True)]
    found = click.Command("t", params=options).make_context("t", list(words)).params
    return found | {"size": found["size"] and list(found["size"])}


@pytest.mark.parametrize("parse", [by_argparse, by_click])
@given(names=st.lists(st.sampled_from(list(KINDS)), unique=True), units=UNITS, verbose_at=st.integers(0, 9))
def test_a_script_gets_exactly_its_trials_values_and_the_best_arguments_give_them_again(
    parse, names, units, verbose_at
):
    typed = [KINDS[name][0] for name in names]
    typed.insert(verbose_at, "--verbose")
    only_if = tuple((name, "opt=sgd") for name in names if name in ("momentum", "size", "arch", "amp"))
    search = Search(f"python t.py --opt {{adam,sgd}} {' '.join(typed)}", only_if=only_if)
    point = search.space.from_units(units[: len(names) + 1])

    expected = parse([]) | {
        name: KINDS[name][3](text) if name in KINDS else text for name, text in point.items()
    }
    assert parse(search.command(point)[2:]) == expected | {"verbose": True}
    assert parse(shlex.split(shlex.join(search.arguments(point)))) == expected


OVERRIDES = {
    "optim.lr": ("optim.lr={1e-9..1e-1:log}", "optim.lr", float),
    "shift": ("+shift={-5e-5..5e-5}", "shift", float),
    "widths": ("widths={[32,32],[64,64,8]}", "widths", json.loads),
    "model": ("model=resnet{18,34}", "model", "resnet{}".format),
    "text": ("""text={"a,b","c d"}""", "text", json.loads),
    "n": ("++loader={n:{1..8},pin:true}", "loader", lambda text: {"n": int(text), "pin": True}),
}


@given(names=st.lists(st.sampled_from(list(OVERRIDES)), unique=True, min_size=1), units=UNITS)
def test_hydra_gets_exactly_its_trials_values(names, units):
    def parse(words):
        return {each.key_or_group: each.value() for each in OverridesParser.create().parse_overrides(words)}

    search = Search(["python", "t.py", "+data={a:1,b:[1,2]}", *(OVERRIDES[name][0] for name in names)])
    point = search.space.from_units(units[: len(names)])

    expected = {OVERRIDES[name][1]: OVERRIDES[name][2](point[name]) for name in names}
    assert parse(search.command(point)[2:]) == expected | {"data": {"a": 1, "b": [1, 2]}}
    assert parse(search.arguments(point)) == expected
