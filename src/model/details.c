#include "model/promise.h"

#include <stddef.h>
#include <string.h>

#define AT(member) offsetof(struct details, member)

/* The members that are counted by reference. */
static const size_t texts[] = {
    AT(preempted_by), AT(when.rule),    AT(when.zone),      AT(holder.account),  AT(holder.key),
    AT(parent),       AT(access.users), AT(access.groups),  AT(access.accounts), AT(reservation),
    AT(guest),        AT(qos),          AT(note),           AT(enforcement),     AT(request),
    AT(reason),       AT(yarn.user),    AT(yarn.submission)};
static const size_t arrays[] = {AT(when.occurrences), AT(when.arrivals),    AT(when.skipped),
                                AT(where.on),         AT(where.within),     AT(where.per_node),
                                AT(contract.stages),  AT(contract.windows), AT(contract.plan),
                                AT(placement),        AT(core_ids),         AT(gpu_ids),
                                AT(vouched),          AT(lacking)};

struct details *details_copy(const struct details *details)
{
    if (!details)
        return g_rc_box_new0(struct details);
    struct details *copy = g_rc_box_dup(sizeof *details, (struct details *)details);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (G_STRUCT_MEMBER(char *, copy, texts[i]))
            g_ref_string_acquire(G_STRUCT_MEMBER(char *, copy, texts[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (G_STRUCT_MEMBER(GArray *, copy, arrays[i]))
            g_array_ref(G_STRUCT_MEMBER(GArray *, copy, arrays[i]));
    return copy;
}

const struct details *details_ref(const struct details *details)
{
    return details ? g_rc_box_acquire((struct details *)details) : NULL;
}

static void clear_details(void *details)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        details_set_text(G_STRUCT_MEMBER_P(details, texts[i]), NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        details_set_array(G_STRUCT_MEMBER_P(details, arrays[i]), NULL);
}

void details_unref(const struct details *details)
{
    if (details)
        g_rc_box_release_full((struct details *)details, clear_details);
}

void details_set_text(char **member, const char *text)
{
    char *old = *member;
    *member = text ? g_ref_string_new(text) : NULL;
    if (old)
        g_ref_string_release(old);
}

void details_set_array(GArray **member, GArray *array)
{
    if (*member)
        g_array_unref(*member);
    *member = array;
}

GArray *spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct span));
}

GArray *times_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int64_t));
}

GArray *stages_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct stage));
}

GArray *waves_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct wave));
}

static bool same_array(const GArray *a, const GArray *b)
{
    if (!a || !b || a->len == 0)
        return (a ? a->len : 0) == (b ? b->len : 0);
    size_t size = (size_t)a->len * g_array_get_element_size((GArray *)a);
    return a->len == b->len && memcmp(a->data, b->data, size) == 0;
}

bool details_promise_the_same(const struct details *a, const struct details *b)
{
    static const size_t promised_texts[] = {
        AT(when.rule), AT(access.users), AT(access.groups), AT(access.accounts), AT(qos), AT(note)};
    static const size_t promised_arrays[] = {AT(when.occurrences), AT(where.on),
                                             AT(where.per_node),   AT(contract.stages),
                                             AT(contract.windows), AT(contract.plan)};
    if (a == b)
        return true;
    bool same = a->exempt == b->exempt && a->contract.mode == b->contract.mode &&
                a->contract.preference == b->contract.preference &&
                a->contract.fixed == b->contract.fixed && a->queue.asap == b->queue.asap &&
                a->never_lent == b->never_lent && shape_equal(a->slot, b->slot);
    for (size_t i = 0; same && i < G_N_ELEMENTS(promised_texts); i++)
        same = g_strcmp0(G_STRUCT_MEMBER(char *, a, promised_texts[i]),
                         G_STRUCT_MEMBER(char *, b, promised_texts[i])) == 0;
    for (size_t i = 0; same && i < G_N_ELEMENTS(promised_arrays); i++)
        same = same_array(G_STRUCT_MEMBER(GArray *, a, promised_arrays[i]),
                          G_STRUCT_MEMBER(GArray *, b, promised_arrays[i]));
    return same;
}

bool details_same_contents(const struct details *a, const struct details *b)
{
    bool same = true;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        same &= g_strcmp0(G_STRUCT_MEMBER(char *, a, texts[i]),
                          G_STRUCT_MEMBER(char *, b, texts[i])) == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        same &= same_array(G_STRUCT_MEMBER(GArray *, a, arrays[i]),
                           G_STRUCT_MEMBER(GArray *, b, arrays[i]));
    return same;
}
