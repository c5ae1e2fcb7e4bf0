"""The channels that ship with tables."""

from cds_gym.ngnle.channel import Channel
from cds_gym.ngnle.direct_detection import DirectDetection

_ECHOES = {0: 1.0, 3: 0.07, 4: -0.07, 11: 0.035, 29: -0.03, 47: 0.02}  # by delay in symbols

PRESETS: dict[str, Channel] = {
    # 16-QAM through a saturating filter with about one symbol of memory, a weak tail and impulsive noise.
    "volterra": Channel(
        situations=16,
        observation="complex",
        taps=(1.0, 0.13 + 0.09j, -0.04 + 0.045j, 0.04 - 0.02j, -0.015 - 0.035j),
        saturation=9.0,
        phase_rad=0.15,
        noise_kind="middleton",
        nominal_noise=0.012,
    ),
    # The equalisation benchmark of Jaeger and Haas (Science 304, 2004), exact at memory 1.
    "jaeger-haas": Channel(
        situations=4,
        observation="real",
        taps=(0.08, -0.12, 1.0, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01),
        lookahead=2,
        polynomial=(0.036, -0.011),
        noise_kind="gaussian",
        nominal_noise=0.016,
    ),
    # Four persistent conditions, read by a lagging, saturating sensor.
    "sensor": Channel(
        situations=4,
        observation="real",
        taps=(1.0,),
        lag_symbols=1.2,
        saturation=5.0,
        persistence=0.85,
        noise_kind="skewed",
        nominal_noise=0.015,
    ),
    # 4-PAM at two samples a symbol, through a band limit and a square law, with long echoes.
    "direct-detection": DirectDetection(
        taps=tuple(_ECHOES.get(delay, 0.0) for delay in range(max(_ECHOES) + 1)),
        bandwidth=0.42,
        modulation_depth=0.3,
        dispersion=0.05,
        nominal_noise=0.016,
    ),
}
