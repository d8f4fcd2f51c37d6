import time
from types import SimpleNamespace

from fleetwhy_actions.rollout.signing import Signer, make_key
from fleetwhy_edge import Agent
from fleetwhy_edge.commands import sources
from fleetwhy_edge.commands.steered import Backed
from fleetwhy_runtime.shell.broker import Outgoing
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import COMMANDS_TOPIC, Command, SetThreshold, SwitchModel, Undo
from tests.kafka.support import SERVICES
from tests.rollout.loop import HASHES, MODELS, PROJECT, looping, roll_back_a_bad_model


def test_the_whole_loop_runs_on_kafka_and_writing_to_the_broker_commands_nothing(
    new_fleet, tmp_path, monkeypatch, capsys
):
    (tmp_path / "project.yaml").write_text(PROJECT)
    monkeypatch.setenv("FLEETWHY_SIGNING_KEY_FILE", str(tmp_path / "key.pem"))
    fleet = new_fleet(project=tmp_path / "project.yaml", signing_key_file=tmp_path / "key.pem")
    fleet.start("actions", *SERVICES)
    ways = {"url": fleet.kafka_url, "models_url": fleet.url}, {}
    with looping(fleet.url, fleet.database, tmp_path, monkeypatch, capsys, ways, fleet.until) as loop:
        roll_back_a_bad_model(loop)

        make_key(tmp_path / "other.pem")
        order = SwitchModel(model=HASHES["v2"])
        command = Command(device="a", rollout="a" * 12, serial=2**61, expires=utc(2**32), instruction=order)
        with fleet.connected() as broker:
            signed = Signer(tmp_path / "other.pem").sign(command)
            broker.send(COMMANDS_TOPIC, [Outgoing(signed.model_dump_json().encode(), b"a")])
        loop.flush()
        assert (loop.running(), loop.agents["a"].problems) == (["v1", "v1", "v1"], {"forged": 1})


def test_an_agent_that_was_off_for_days_finds_its_undoing(new_fleet, tmp_path, monkeypatch):
    make_key(tmp_path / "key.pem")
    fleet, signer, now = new_fleet(), Signer(tmp_path / "key.pem"), int(time.time())

    def is_steered_after(order, serial):
        command = Command(device="a", rollout="a" * 12, serial=serial, expires=utc(2**32), instruction=order)
        with fleet.connected() as broker:
            broker.send(COMMANDS_TOPIC, [Outgoing(signer.sign(command).model_dump_json().encode(), b"a")])
        with Agent("a", fleet.kafka_url, tmp_path / "a.db", command_key=signer.public_key, background=False) as agent:
            model = agent.load(MODELS["v1"])
            agent.flush()
            return isinstance(model.session, Backed)

    assert is_steered_after(SetThreshold(label="A", threshold=0.2), 1000 * now)
    monkeypatch.setattr(sources, "time", SimpleNamespace(time=lambda: now + 3 * 86400))
    assert not is_steered_after(Undo(), 1000 * now + 1)
