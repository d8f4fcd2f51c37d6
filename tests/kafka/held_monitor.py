"""A monitor that has no patience, and whose rebuild stands still after one step while a file exists."""

import sys
import time
from pathlib import Path

from fleetwhy.cli import main
from fleetwhy_monitor.live import fleet_step, watch
from fleetwhy_monitor.live.watches import Watches

if __name__ == "__main__":
    hold, learn, steps = Path(sys.argv[1]), Watches.learn, iter([1])

    def learn_unless_held(self, *more):
        if next(steps, None) or not hold.exists():
            return learn(self, *more)
        time.sleep(0.05)
        return [], 0

    fleet_step.PATIENCE, watch._EVENTS_A_STEP, Watches.learn = 0, 200, learn_unless_held
    sys.exit(main(["run", "monitor"]))
