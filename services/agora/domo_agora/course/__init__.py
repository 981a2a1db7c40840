"""A pipeline's course: what has happened and what comes next, as a pure function of its stored facts.

The pipeline is written as a plain program, which is replayed from the top each time. A turn, a check or a decision that
is stored is read instead of being asked for. At the first that is not, the replay halts, and what it lacked is the next
move. So a finished phase cannot run again, and there is no position to store or to lose.
"""
