#include "place/trial.h"

void trial_open(struct draft_trial *trial, const struct draft *draft)
{
    const struct calendar *calendar = draft->calendar;
    struct count_query query =
        count_query_for(calendar, draft->project, &draft->terms, draft->replaces, 0);
    trial->new_holder = g_new0(struct holder, 1);
    trial->subject = g_new0(struct promise, 1);
    trial->subject->terms = draft->terms;
    trial->subject->held_until = query.end;
    trial->subject->holder = query.holder ? (struct holder *)query.holder : trial->new_holder;
    trial->taken = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_init(&trial->witness, calendar);
    trial->witness.subject = trial->subject;
    trial->witness.replaced = draft->replaces;
}

void trial_close(struct draft_trial *trial)
{
    witness_clear(&trial->witness);
    g_array_unref(trial->taken);
    g_free(trial->subject);
    g_free(trial->new_holder);
}
