"""docs/kinds.md says what the profiles and the roles say."""

import re

import yaml

from tests.harness.operators import BUILT_IN, CUSTOM
from tests.harness.service import ROOT
from tests.harness.world import DEFAULTS
from watcher.api.meta import GroupKind, KindRef
from watcher.config.loading import parse_config
from watcher.config.schema import KindEntry
from watcher.kinds.profiles import built_in_entries, profile_of

PAGE = (ROOT / "docs" / "kinds.md").read_text()
KINDS = (BUILT_IN | CUSTOM).values()


def roles_for(group, plural):
    deploy = ROOT / "deploy"
    for path in sorted([*deploy.glob("kinds/*.yaml"), *deploy.glob("components/*/role.yaml")]):
        for rule in yaml.safe_load(path.read_text()).get("rules", []):
            if group in rule["apiGroups"] and plural in rule["resources"]:
                yield f"`{str(path.relative_to(deploy)).removesuffix('/role.yaml')}`"


def row(kind):
    reference = KindRef.of(kind.api_version, kind.kind)
    profile = profile_of(reference, DEFAULTS)
    cells = [
        f"{kind.kind} (`{kind.api_version}`)",
        f"`{profile.suspend}`" if profile.suspend else "none",
        f"`{profile.ttl}`" if profile.ttl else "none",
        f"{profile.max_name_length}" + (f", less `{profile.name_suffixes}`" if profile.name_suffixes else ""),
        " or ".join(roles_for(reference.group, kind.plural)),
    ]
    return f"| {' | '.join(cells)} |"


def test_the_table_has_every_profile():
    tested = {KindRef.of(kind.api_version, kind.kind).group_kind.folded() for kind in KINDS}
    assert tested == set(built_in_entries())
    assert "\n".join(row(kind) for kind in KINDS) in PAGE


def test_every_key_of_an_entry_is_explained():
    explained = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`.*?) \|", PAGE)))
    assert set(explained) == set(KindEntry.__struct_encode_fields__)


def test_the_example_entry_is_valid():
    config = parse_config(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1].encode())
    assert config.entry(GroupKind("example.com", "Widget")).suspend == "spec.paused"
