"""The manual's recipes and whole manifests pass `trial-watcher check`."""

import re

import pytest
import yaml

from tests.harness import cli
from tests.harness.manual import section
from tests.harness.service import ROOT
from watcher.search import registry

BLOCK = re.compile(r"^```yaml\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPENING, *SECTIONS = re.split(r"(?m)^### ", section("recipes.md"))
[BASE] = map(yaml.safe_load, BLOCK.findall(OPENING))
RECIPES = {text.partition("\n")[0]: list(map(yaml.safe_load, BLOCK.findall(text))) for text in SECTIONS}
MANIFESTS = {
    f"{page.name}-{number}": text
    for page in sorted(ROOT.glob("docs/*.md"))
    for number, text in enumerate(BLOCK.findall(page.read_text()))
    # A block with {command} is a job for `tune --template`, which `check` does not read.
    if re.search(r"(?m)^apiVersion: (?!v1$)", text) and '"{command}"' not in text
}


def merged(base, patch):
    """A JSON merge patch, which is how the page tells readers to apply a recipe."""
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    changed = {key: merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in (base | changed).items() if value is not None}


def assert_passes_check(text, folder):
    (folder / "manifest.yaml").write_text(text)
    report = cli.data("check", folder / "manifest.yaml")
    assert report["problems"] == []
    assert report["objects"]


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_changes_the_base_into_a_valid_experiment(title, tmp_path):
    [fragment] = RECIPES[title]
    assert list(fragment) == ["spec"]
    experiment = merged(BASE, fragment)
    assert experiment != BASE
    assert_passes_check(yaml.safe_dump(experiment), tmp_path)


@pytest.mark.parametrize(
    ("field", "known"), [("algorithm", registry.ALGORITHMS), ("earlyStopping", registry.STOPPING_RULES)]
)
def test_every_algorithm_and_stopping_rule_has_a_recipe(field, known):
    specs = [fragment["spec"] for fragments in RECIPES.values() for fragment in fragments]
    assert {spec[field]["algorithmName"] for spec in specs if field in spec} == set(known)


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_whole_manifest_is_valid(name, tmp_path):
    assert_passes_check(MANIFESTS[name], tmp_path)


@pytest.mark.parametrize(("page", "kind"), [("trials.md", "Trial"), ("experiments.md", "Experiment")])
def test_the_page_opens_with_a_whole_manifest(page, kind):
    assert yaml.safe_load(MANIFESTS[f"{page}-0"])["kind"] == kind
