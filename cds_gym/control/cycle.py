"""The rules of one perception-action cycle, compiled.

Their order is `command`, `advance`, `meet_channel`, a measurement, `settle` and `outcome`.
Every fidelity, the single and the vector environment, and the oracle run these same functions.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import float32, uint32, uint64

from cds_gym._support import kernels
from cds_gym._support.kernels import exact, random_bits
from cds_gym._support.pages import row_reader
from cds_gym.control.records import record
from cds_gym.control.rules import ACK_DELAY, ERROR_SPAN
from cds_gym.spec import Field

MEASURED = ("error", "estimate", "near", "far", "doubt", "spread")  # doubt is 1 − assurance factor
STATE = record(
    seed_low="u4",
    seed_high="u4",
    episode="u4",
    key_low="u4",  # of this episode's random streams
    key_high="u4",
    cycle="i4",  # 0 is the unscored cycle that a reset runs
    setting="u4",
    # Copies from that setting, so that the vectorised loops need not gather them.
    focus="i4",
    **dict.fromkeys(("gain", "log_threshold", "rate_field", "focus_field", "power_field"), "f4"),
    price_share="f4",
    # The hidden channel: a route, and where it stands in the scenario's two ranges, from 0 to 1.
    route="u4",
    noise_share="f4",
    memory_share="f4",
    # The channel point (log10 noise and memory) now, and when the model's labels were gathered.
    noise="f4",
    memory="f4",
    model_noise="f4",
    model_memory="f4",
    # What the fidelity measured of the block, each as a log10: MEASURED, in its order.
    **dict.fromkeys(MEASURED, "f4"),
    assurance="f4",
    reward="f4",
    error_rate="f4",
    history="u4",  # bit i: whether the block of i cycles ago decoded
    switched="u4",
    rerouted="u4",
)
state_row = row_reader(STATE)

SPREAD_SPAN = 6.0
PATH, JUMP, SAMPLING, PRICE = range(4)  # a cycle's random streams
_NORMAL_BITS = 10
NORMALS = np.array(
    [NormalDist().inv_cdf((i + 0.5) / 2**_NORMAL_BITS) for i in range(2**_NORMAL_BITS)], float32
)
_LOG2_10, _LOG10_2 = float32(np.log2(10)), float32(np.log10(2))
_exp2, _log2 = exact(kernels.exp2.py_func), exact(kernels.log2.py_func)


@exact
def _joined(low: uint32, high: uint32) -> uint64:
    return uint64(low) | uint64(high) << uint64(32)


@exact
def draw(state: Any, stream: int) -> uint64:
    """64 random bits that depend on the seed, episode, cycle and stream alone."""
    return random_bits(_joined(state.key_low, state.key_high), 4 * state.cycle + stream)


@exact
def normal(bits: uint64, slot: int) -> float32:
    """One of the six standard normal numbers that 64 bits give."""
    return NORMALS[(bits >> uint64(_NORMAL_BITS * slot)) & uint64(2**_NORMAL_BITS - 1)]


@exact
def _share(bits: uint64, slot: int) -> float32:
    """One of the three numbers in [0, 1) that 64 bits give."""
    return float32(np.int32((bits >> uint64(21 * slot)) & uint64(2**21 - 1))) * float32(2.0**-21)


@exact
def _reflect(share: float32) -> float32:
    return float32(1) - abs(float32(1) - abs(share))


@exact
def advance(constants: Any, state: Any) -> None:
    """Move the hidden channel to `state.cycle`: a random walk within the scenario's ranges, with jumps."""
    bits = draw(state, PATH)
    jumps = _share(bits, 2) < constants.jump_probability
    state.rerouted = jumps & (state.cycle > 0)
    if jumps or state.cycle == 0:
        bits = draw(state, JUMP)
        state.route = np.uint32(_share(bits, 0) * np.float64(constants.routes))
        state.noise_share, state.memory_share = _share(bits, 1), _share(bits, 2)
    else:
        state.noise_share = _reflect(state.noise_share + constants.drift * normal(bits, 0))
        state.memory_share = _reflect(state.memory_share + constants.drift * normal(bits, 1))


@exact
def channel_point(
    constants: Any, setting: Any, noise_terms: np.ndarray, state: Any
) -> tuple[float32, float32]:
    """The log10 noise and memory that `setting` meets on the hidden channel."""
    gain = constants.gain_low + constants.gain_span * state.noise_share
    added = noise_terms[state.route, setting.rate_index, 0] * gain * setting.inverse_power
    distortion = noise_terms[state.route, setting.rate_index, 1] * setting.squared_power
    memory = constants.log_memory_low + constants.log_memory_span * state.memory_share + setting.log_memory
    return _log2(added + distortion) * _LOG10_2, memory


@exact
def command(constants: Any, settings: np.ndarray, state: Any, action: int) -> None:
    """Apply `action`. After an episode's last cycle, begin the next episode instead."""
    if state.cycle == constants.cycles:
        key = random_bits(_joined(state.seed_low, state.seed_high), state.episode)
        state.key_low, state.key_high = uint32(key), uint32(key >> uint64(32))
        state.episode += 1
        state.cycle, state.setting, state.switched = 0, constants.start, False
        state.price_share = _share(draw(state, PRICE), 0)
        state.history = 1  # the first model is fully trained
    else:
        before = settings[state.setting]
        state.cycle += 1
        state.setting = before.after[uint64(action)]
        state.switched = settings[state.setting].rate_index != before.rate_index
    setting = settings[state.setting]
    state.focus, state.gain, state.log_threshold = setting.focus, setting.gain, setting.log_threshold
    state.rate_field, state.focus_field = setting.rate_field, setting.focus_field
    state.power_field = setting.power_field


@exact
def meet_channel(constants: Any, setting: Any, noise_terms: np.ndarray, state: Any) -> None:
    """Move to this cycle's channel point. The model stays at the last one, unless the episode is new."""
    noise, memory = channel_point(constants, setting, noise_terms, state)
    state.model_noise = state.noise if state.cycle > 0 else noise
    state.model_memory = state.memory if state.cycle > 0 else memory
    state.noise, state.memory = noise, memory


@exact
def decodes(state: Any) -> bool:
    """Whether the measured block decodes."""
    return state.error < state.log_threshold


@exact
def payoff(constants: Any, setting: Any, price_share: float32, decoded: float32, switched: bool) -> float32:
    """A cycle's reward. `decoded` is 0 or 1, or the probability of decoding for the expected reward."""
    computation = constants.max_price * price_share * float32(setting.focus)
    outage = constants.outage_cost * (float32(1) - decoded)
    return setting.gain * _delivered_share(constants, decoded, switched) - computation - outage


@exact
def _delivered_share(constants: Any, decoded: float32, switched: bool) -> float32:
    return decoded * (float32(1) - constants.switch_cost * float32(switched))


@exact
def _cut(value: float32, span: float) -> float32:
    return min(max(value, float32(-span)), float32(span))


@exact
def settle(constants: Any, state: Any, observation: np.ndarray) -> None:
    """Fill every field of `observation` from the measured block, and work out the reward."""
    decoded = decodes(state)
    assurance = max(float32(1) - _exp2(state.doubt * _LOG2_10), float32(0))
    scored = state.cycle > 0
    change = assurance - state.assurance if scored else float32(0)
    state.assurance = assurance
    state.history = np.int32(state.history) * 2 * scored + decoded

    shown = float32(not constants.ack)
    observation[Field.RATE.value] = state.rate_field
    observation[Field.FOCUS.value] = state.focus_field
    observation[Field.ERROR.value] = shown * _cut(state.estimate - state.log_threshold, ERROR_SPAN)
    observation[Field.DECODED.value] = (state.history >> (ACK_DELAY if constants.ack else 0)) & 1
    observation[Field.ASSURANCE.value] = shown * assurance
    observation[Field.ASSURANCE_CHANGE.value] = shown * change
    observation[Field.SPREAD.value] = shown * _cut(state.spread, SPREAD_SPAN)
    observation[Field.PREDICTED_NEAR.value] = shown * _cut(state.near - state.log_threshold, ERROR_SPAN)
    observation[Field.PREDICTED_FAR.value] = shown * _cut(state.far - state.log_threshold, ERROR_SPAN)
    observation[Field.PRICE.value] = state.price_share
    observation[Field.POWER.value] = state.power_field

    reward = payoff(constants, state, state.price_share, float32(decoded), state.switched)
    state.reward = reward if scored else float32(0)
    state.error_rate = min(_exp2(state.error * _LOG2_10), float32(1))


@exact
def outcome(constants: Any, setting: Any, state: Any) -> tuple[Any, ...]:
    """A settled cycle's reward, truncation and info."""
    decoded = decodes(state)
    net_rate = setting.net_rate * _delivered_share(constants, float32(decoded), state.switched)
    floats = (np.float64(state.error_rate), setting.rate, net_rate, np.float64(setting.power_db))
    info = (*floats, np.int64(setting.focus), decoded, not decoded, bool(state.rerouted))
    return (np.float64(state.reward), state.cycle == constants.cycles, *info)
