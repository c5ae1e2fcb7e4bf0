"""How agents are compared on AlgorithmSelection-v0."""

from cds_gym.task import BASELINES, Column, Task

TASK = Task(
    agents=("cognitive-learning", "meta-learning", *BASELINES),
    columns=(
        Column("right", "right choices", better="higher", format=".1%"),
        Column("missed", "missed deadlines", better="lower", format=".1%"),
    ),
    traces=(Column("regret"),),
    failure=Column("missed", "missed deadline"),
    step="task",
)
