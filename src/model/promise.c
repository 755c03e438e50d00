#include "model/promise.h"

#include <string.h>

#include "base/sorted.h"

const char *const kind_names[] = {"lease", "reservation", "outage", NULL};

const struct details no_details;

const char *kind_name(enum kind kind)
{
    return kind == KIND_CONTRACT ? "contract" : kind_names[kind];
}

const GArray *terms_spans(const struct terms *terms)
{
    static const GArray none;
    const struct when *when = &terms_details(terms)->when;
    if (terms_contract(terms))
        return &none;
    return terms_first_available(terms) ? when->arrivals : when->occurrences;
}

bool terms_promise_the_same(const struct terms *a, const struct terms *b)
{
    return a->standing == b->standing && a->start == b->start && a->end == b->end &&
           a->count == b->count && details_promise_the_same(terms_details(a), terms_details(b));
}

int promise_id_set(struct promise_id *id, const char *project, const char *name)
{
    char *slash = stpcpy(id->text, project);
    *slash = '/';
    return (int)(stpcpy(slash + 1, name) - id->text);
}

int promise_compare(const void *first, const void *second)
{
    int64_t a = (*(const struct promise *const *)first)->terms.serial;
    int64_t b = (*(const struct promise *const *)second)->terms.serial;
    return (a > b) - (a < b);
}

int promise_compare_starts(const void *first, const void *second)
{
    int64_t a = (*(const struct promise *const *)first)->terms.start;
    int64_t b = (*(const struct promise *const *)second)->terms.start;
    return a != b ? (a > b) - (a < b) : promise_compare(first, second);
}

guint spans_after(const GArray *spans, int64_t time)
{
    return FIRST_ABOVE(struct span, end, spans, time);
}

struct span promise_count_at(const struct promise *promise, int64_t start, int64_t end)
{
    const struct terms *terms = &promise->terms;
    struct span next = {terms->start, promise->held_until, terms->count, 0};
    if (terms_intermittent(terms)) {
        const GArray *spans = terms_spans(terms);
        guint index = spans_after(spans, start);
        next = index < spans->len ? g_array_index(spans, struct span, index) : (struct span){0};
    }
    if (start >= next.end)
        return (struct span){start, end, 0, 0};
    if (start < next.start)
        return (struct span){start, MIN(end, next.start), 0, 0};
    return (struct span){start, MIN(end, next.end), next.count, 0};
}

int64_t terms_full_at(const struct terms *terms)
{
    const GArray *spans = terms_spans(terms);
    if (!terms_first_available(terms) || !spans || spans->len == 0)
        return terms->start;
    return g_array_index(spans, struct span, spans->len - 1).start;
}

const char *unit_of(const struct terms *terms)
{
    struct shape slot = terms_details(terms)->slot;
    if (slot.cores == 0)
        return "node";
    return (slot.cores == 1 && slot.mebibytes == 0 && slot.gpus == 0) ||
                   terms->details->sizing == SIZING_CORES
               ? "core"
               : "slot";
}
