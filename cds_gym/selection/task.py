"""How agents are compared on AlgorithmSelection-v0."""

from cds_gym.task import BASELINES, Quantity, Task

TASK = Task(
    agents=("cognitive-learning", "meta-learning", *BASELINES),
    columns=(
        Quantity("right", "right choices", better="higher", format=".1%"),
        Quantity("missed", "missed deadlines", better="lower", format=".1%"),
    ),
    traces=(Quantity("regret"),),
    failure=Quantity("missed", "missed deadline"),
    step="task",
)
