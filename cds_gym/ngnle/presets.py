"""The channels that ship with tables."""

from cds_gym.ngnle.channel import Channel

PRESETS = {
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
}
