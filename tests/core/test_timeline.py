import numpy as np
import pytest

from corate.core.timeline import DAY, HOUR, Timeline

START = 1_700_006_400
BUSY = START + np.arange(100 * 24) * HOUR
LAST = BUSY[-1]


@pytest.mark.parametrize(
    ("times", "now", "credible_until"),
    [
        ([np.nan], -np.inf, np.inf),
        ([START, START, START + 900 * DAY], START + 900 * DAY, np.inf),
        ([START, 4_070_908_800, 253_402_214_400, *[START] * 6], START, START),
        ([*[0] * 50, START], START, np.inf),
        ([*BUSY, LAST + 3 * DAY], LAST + 3 * DAY, np.inf),
        ([*BUSY, LAST + 200 * DAY], LAST, np.inf),
        ([*BUSY, *BUSY[:100] + 300 * DAY], BUSY[99] + 300 * DAY, np.inf),
    ],
)
def test_where_a_log_ends(times, now, credible_until):
    times = np.array(times, float)
    timeline = Timeline.of(times[::2]) + Timeline.of(times[1::2])
    assert (timeline.now, timeline.credible_until) == (now, credible_until)


def test_a_cut_holds_out_whole_days():
    assert Timeline.of(BUSY).cut(0.095) == (START + 90 * DAY, 10)
    assert Timeline.of(BUSY).cut(0.001) == (START + 99 * DAY, 1)
    assert Timeline.of(BUSY).cut(0.1, 2.5) == (START + 97.5 * DAY, 2.5)
