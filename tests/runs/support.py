from mocaptk.runs.trainer import Trainer


def cheapen(patch, episodes=1, gap=None):
    """Evaluations in training play fewer episodes and, with a small `gap`, come sooner."""
    begin = Trainer.__init__

    def cheaply(trainer, run, *arguments):
        run.evaluator.check_episodes = episodes
        begin(trainer, run, *arguments)

    patch.setattr(Trainer, "__init__", cheaply)
    if gap:
        patch.setattr("mocaptk.runs.trainer._EVALUATION_GAP", (gap, gap))
