"""What each column of the report's tables means."""

DEFINITIONS = {
    "count": "The number of episodes.",
    "acc_final": "The share of episodes whose last state is exactly right.",
    "acc_all": (
        "The share of right states, over every step whose gold state is known. For forms, this is "
        "joint goal accuracy."
    ),
    "acc_by_step": "The share of right states at each step, in order.",
    "acc_turn": "The share of right states, over the turns that start from a right state.",
    "exact_match": "The share of episodes whose actions are exactly the gold ones.",
    "state_match": "Of the episodes that have no actions, the share that end in the gold state.",
    "parse_rate": "The share of the answers that could be read as a state, or as legal actions.",
    "acc_slot": (
        "The share of right slots, over every step. An answer that does not parse has none. Most "
        "slots never change, so a system that does nothing scores well."
    ),
    "precision": "Of the turns in which the system set this field, the share with the right value.",
    "recall": "Of the turns in which the gold sets this field, the share with the right value.",
    "f1": "The harmonic mean of precision and recall.",
    "support": "The number of turns in which the gold sets this field.",
    "confusions": "A field's commonest mistakes. One counts in every turn for which it stays.",
    "coverage": "The share of turns whose confidence is at least min_confidence.",
    "accuracy": "The share of those turns that are right.",
    "cleaned": "Answers that parsed only once the text around them was removed.",
    "missing": "Episodes that lack an answer. That counts as wrong.",
    "failed": "Episodes with a request that got no reply. That counts as wrong.",
    "unparsable": "Episodes with an answer that is illegal or does not parse, and so is wrong.",
    "without_actions": "Episodes with states but no actions, which exact match needs.",
    "difference": "The first system's score minus the second's, on the same episodes.",
    "episodes won": "The episodes in which the first did better, and those the second did.",
    "paired p": (
        "The chance of so large a difference if neither system were better. It is not corrected "
        "for the number of pairs."
    ),
}
