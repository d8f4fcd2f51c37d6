from importlib.resources import files

import pytest
import yaml

from fleetwhy_actions.catalogue import REMEDIES, Catalogue
from fleetwhy_explainer.brief import terms
from fleetwhy_explainer.chain import causal_chain
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.project import Project
from tests.actions.events import PRICED, cases, diagnosis, fixed, names, plan
from tests.rootcause.events import PROJECT, at

LENS = {"dirty lens": 0.9}


def with_actions(actions):
    return Project.model_validate(PRICED.model_dump(exclude_unset=True) | {"actions": actions})


def in_domain(event, domain):
    symptoms = tuple(each.model_copy(update={"domain": domain}) for each in event.incident.symptoms)
    return event.model_copy(update={"incident": event.incident.model_copy(update={"symptoms": symptoms})})


def test_every_built_in_cause_has_a_repair_and_nothing_has_a_price():
    causes = yaml.safe_load((files("fleetwhy_rootcause.catalogue") / "causes.yaml").read_bytes())
    entries = Catalogue(PROJECT).entries
    assert {cause for entry in entries.values() for cause in entry.causes} == {*causes, "unknown"}
    assert set(REMEDIES) <= set(entries)
    assert {(entry.cost, entry.cost_once) for entry in entries.values()} == {(None, None)}


def test_the_first_day_has_a_repair_whose_figures_are_marked_as_assumed():
    (clean,) = plan(diagnosis(LENS, source="catalogue")).actions
    assert (clean.action, clean.source, clean.components) == ("clean the lens", "catalogue", ("lens",))
    assert set(clean.assumed) == {"confidence", "downtime_minutes", "repair_minutes"}
    assert (clean.cost, clean.expected_loss, clean.return_on_investment, clean.instruction) == (None,) * 4
    assert "not among the changes to a model" in clean.not_simulated
    assert (clean.projection.kind, clean.projection.objectives[0].value) == ("normal", 100)


def test_tickets_replace_the_assumptions_and_keep_their_wording():
    history = cases("smudge", *[fixed("Wipe lens", downtime_minutes=3)] * 4)
    (clean,) = plan(*history, diagnosis({"smudge": 0.9}, kind="dirty lens")).actions
    assert (clean.action, clean.downtime_minutes.expected, clean.assumed) == ("Wipe lens", 3, ("repair_minutes",))
    assert clean.projection.kind == "recoveries"


def test_the_catalogue_gives_way_to_what_the_plant_does():
    assert names(plan(*cases("dirty lens", *[fixed("order 7")] * 3), diagnosis(LENS))) == ["order 7", "clean the lens"]


@pytest.mark.parametrize("action", ["adjust threshold of the oven", "do not roll back the model", "the", "?"])
def test_an_action_that_only_shares_words_with_an_entry_is_not_that_entry(action):
    assert Catalogue(PROJECT).name_of(action) is None


def test_a_project_adds_prices_and_turns_off_entries():
    project = with_actions(
        {
            "Blow it dry": {"causes": ["Dirty  Lens"], "chance": 0.9, "cost": 5, "cost_once": 100},
            "Clean the lens": {"chance": 0},
        }
    )
    (blow,) = plan(diagnosis(LENS, source="catalogue"), project=project).actions
    assert (blow.action, blow.cost.expected, blow.assumed) == ("Blow it dry", 120, ("confidence", "cost"))


def test_a_project_changes_one_key_of_an_entry_and_keeps_the_rest():
    (clean,) = plan(diagnosis(LENS), project=with_actions({"clean the lens": {"chance": 0.6}})).actions
    assert (clean.confidence, clean.downtime_minutes.expected) == (0.54, 10)


def test_containment_fits_the_harm_and_is_no_repair():
    wrong, slow = (plan(in_domain(diagnosis(LENS), domain)) for domain in ("ai", "system"))
    assert [each.action for each in wrong.immediate_actions] == ["send the parts to manual inspection"]
    assert [each.action for each in slow.immediate_actions] == ["move the work to healthy devices"]
    assert names(wrong) == names(slow) == ["clean the lens"]
    assert plan(in_domain(diagnosis(LENS, ended_at=at(900, 2)), "ai")).immediate_actions == ()


def test_an_unknown_cause_gets_a_check_and_a_reversible_step():
    result = plan(diagnosis({}).model_copy(update={"check": "Look at one."}))
    assert [each.description for each in result.immediate_actions] == ["Look at one."]
    assert [(each.action, each.reversible) for each in result.actions] == [("restart the device", True)]


def test_the_chain_and_the_summary_mark_assumed_figures():
    project = with_actions({"send the parts to manual inspection": {"cost": 20}})
    result = plan(in_domain(diagnosis(LENS), "ai"), project=project)
    links = {each.step: each.text for each in causal_chain(result, Words(project))}
    assert links["immediate_action"].endswith("Its cost is assumed.")
    assert terms(result.actions[0], Words(project)).endswith("its chance and downtime are assumed")
