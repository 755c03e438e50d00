"""One seeded history that mixes every feature, with every invariant checked after every step.

    draw.py      random requests
    view.py      the site as a user sees it at one moment
    limits.py    policy, by its definitions
    states.py    what holds at every moment
    steps.py     what holds from one moment to the next
    turns.py     several pools, asap, the waiting list and loans
    spellings.py other ways to ask for the same
    reports.py   what `checkin` may take back
    reshaping.py changing or splitting a pool, at the end
    verdicts.py  what a refusal must be right about
    history.py   sends the requests, takes up the offers, and calls the checks
"""
