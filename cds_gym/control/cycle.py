"""The rules of one perception-action cycle, compiled: `command`, then a measurement, then `settle`.

Every fidelity, the single and the vector environment, and the oracle run these same functions.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import float32, uint64

from cds_gym.control.rules import ACK_DELAY, ERROR_SPAN
from cds_gym.control.world import record
from cds_gym.kernels import exp2, inline, log2, random_bits
from cds_gym.spec import Field

MEASURED = ("error", "estimate", "near", "far", "doubt", "spread")  # doubt is 1 − assurance factor
STATE = record(
    seed_key="u8",
    episode="u8",
    key="u8",  # of this episode's random streams
    cycle="i4",  # 0 is the unscored cycle that a reset runs
    setting="u4",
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
    history="u1",  # bit i: whether the block of i cycles ago decoded
    switched="?",
    rerouted="?",
)

SPREAD_SPAN = 6.0
PATH, JUMP, SAMPLING, PRICE = range(4)  # a cycle's random streams
_NORMAL_BITS = 10
NORMALS = np.array(
    [NormalDist().inv_cdf((i + 0.5) / 2**_NORMAL_BITS) for i in range(2**_NORMAL_BITS)], float32
)
_LOG2_10, _LOG10_2 = float32(np.log2(10)), float32(np.log10(2))


@inline
def draw(state: Any, stream: int) -> uint64:
    """64 random bits that depend on the seed, episode, cycle and stream alone."""
    return random_bits(state.key, 4 * state.cycle + stream)


@inline
def normal(bits: uint64, slot: int) -> float32:
    """One of the six standard normal numbers that 64 bits give."""
    return NORMALS[(bits >> uint64(_NORMAL_BITS * slot)) & uint64(2**_NORMAL_BITS - 1)]


@inline
def _share(bits: uint64, slot: int) -> float32:
    """One of the three numbers in [0, 1) that 64 bits give."""
    return float32(np.int32((bits >> uint64(21 * slot)) & uint64(2**21 - 1))) * float32(2.0**-21)


@inline
def _reflect(share: float32) -> float32:
    return float32(1) - abs(float32(1) - abs(share))


@inline
def advance(constants: Any, state: Any) -> None:
    """Move the hidden channel to `state.cycle`: a random walk within the scenario's ranges, with jumps."""
    bits = draw(state, PATH)
    jumps = _share(bits, 2) < constants.jump_probability
    state.rerouted = jumps and state.cycle > 0
    if jumps or state.cycle == 0:
        bits = draw(state, JUMP)
        state.route = np.uint32(_share(bits, 0) * np.float64(constants.routes))
        state.noise_share, state.memory_share = _share(bits, 1), _share(bits, 2)
    else:
        state.noise_share = _reflect(state.noise_share + constants.drift * normal(bits, 0))
        state.memory_share = _reflect(state.memory_share + constants.drift * normal(bits, 1))


@inline
def channel_point(
    constants: Any, setting: Any, noise_terms: np.ndarray, state: Any
) -> tuple[float32, float32]:
    """The log10 noise and memory that `setting` meets on the hidden channel."""
    gain = constants.gain_low + constants.gain_span * state.noise_share
    added = noise_terms[state.route, setting.rate_index, 0] * gain * setting.inverse_power
    distortion = noise_terms[state.route, setting.rate_index, 1] * setting.squared_power
    memory = constants.log_memory_low + constants.log_memory_span * state.memory_share + setting.log_memory
    return log2(added + distortion) * _LOG10_2, memory


@inline
def command(constants: Any, settings: np.ndarray, noise_terms: np.ndarray, state: Any, action: int) -> None:
    """Apply `action` and move the channel on. After an episode's last cycle, begin the next episode."""
    begins = state.cycle == constants.cycles
    if begins:
        state.key = random_bits(state.seed_key, state.episode)
        state.episode += uint64(1)
        state.cycle, state.setting, state.switched = 0, constants.start, False
        state.price_share = _share(draw(state, PRICE), 0)
        state.history = 1  # the first model is fully trained
    else:
        before = settings[state.setting]
        state.cycle += 1
        state.setting = before.after[uint64(action)]
        state.switched = settings[state.setting].rate_index != before.rate_index
    advance(constants, state)
    noise, memory = channel_point(constants, settings[state.setting], noise_terms, state)
    state.model_noise, state.model_memory = (noise, memory) if begins else (state.noise, state.memory)
    state.noise, state.memory = noise, memory


@inline
def decodes(setting: Any, log_error: float32) -> bool:
    """Whether a block with this error rate decodes."""
    return log_error < setting.log_threshold


@inline
def payoff(constants: Any, setting: Any, state: Any, decoded: float32, switched: bool) -> float32:
    """A cycle's reward. `decoded` is 0 or 1, or the probability of decoding for the expected reward."""
    computation = constants.max_price * state.price_share * float32(setting.focus)
    outage = constants.outage_cost * (float32(1) - decoded)
    return setting.gain * _delivered_share(constants, decoded, switched) - computation - outage


@inline
def _delivered_share(constants: Any, decoded: float32, switched: bool) -> float32:
    return decoded * (float32(1) - constants.switch_cost * float32(switched))


@inline
def _cut(value: float32, span: float) -> float32:
    return min(max(value, float32(-span)), float32(span))


@inline
def settle(constants: Any, setting: Any, state: Any, observation: np.ndarray) -> tuple[Any, ...]:
    """Fill `observation` from the measured block, and return the reward, the truncation and the info."""
    decoded = decodes(setting, state.error)
    assurance = max(float32(1) - exp2(state.doubt * _LOG2_10), float32(0))
    scored = state.cycle > 0
    change = assurance - state.assurance if scored else float32(0)
    state.assurance = assurance
    state.history = np.int32(state.history) * 2 * scored + decoded

    shown = float32(not constants.ack)
    observation[Field.RATE.value] = setting.rate_field
    observation[Field.FOCUS.value] = setting.focus_field
    observation[Field.ERROR.value] = shown * _cut(state.estimate - setting.log_threshold, ERROR_SPAN)
    observation[Field.DECODED.value] = (state.history >> (ACK_DELAY if constants.ack else 0)) & 1
    observation[Field.ASSURANCE.value] = shown * assurance
    observation[Field.ASSURANCE_CHANGE.value] = shown * change
    observation[Field.SPREAD.value] = shown * _cut(state.spread, SPREAD_SPAN)
    observation[Field.PREDICTED_NEAR.value] = shown * _cut(state.near - setting.log_threshold, ERROR_SPAN)
    observation[Field.PREDICTED_FAR.value] = shown * _cut(state.far - setting.log_threshold, ERROR_SPAN)
    observation[Field.PRICE.value] = state.price_share
    if len(observation) > Field.POWER.value:
        observation[Field.POWER.value] = setting.power_field

    reward = payoff(constants, setting, state, float32(decoded), state.switched) if scored else float32(0)
    net_rate = setting.net_rate * _delivered_share(constants, float32(decoded), state.switched)
    error = min(exp2(state.error * _LOG2_10), float32(1))
    floats = (np.float64(error), setting.rate, net_rate, np.float64(setting.power_db))
    info = (*floats, np.int64(setting.focus), decoded, not decoded, state.rerouted)
    return (np.float64(reward), state.cycle == constants.cycles, *info)
