/* What a contract has still to do. */
#include "cli/views/contract.h"

#include "base/json.h"

/* Some gangs of a stage. */
struct gang_group {
    int64_t count;
    int64_t longest; /* time that any of them has left */
};

struct stage_remaining {
    struct gang_group running, waiting;
};

static void add_stage(json_t *stages, const json_t *model, struct gang_group share)
{
    if (share.count == 0)
        return;
    json_t *stage = json_deep_copy(model);
    put_number(stage, stage_unit(model), share.count);
    put_number(stage, "duration", share.longest);
    json_array_append_new(stages, stage);
}

static struct stage_remaining *progress_of(const json_t *contract, int64_t now)
{
    struct stage_remaining *stages = g_new0(struct stage_remaining, count_of(contract, "stages"));
    for (size_t i = 0; i < count_of(contract, "plan"); i++) {
        const json_t *wave = item_of(contract, "plan", i);
        int64_t start = time_of(wave, "start");
        int64_t left = time_of(wave, "end") - MAX(start, now);
        struct stage_remaining *stage = &stages[number_of(wave, "stage")];
        struct gang_group *share = start < now ? &stage->running : &stage->waiting;
        share->count += left > 0 ? number_of(wave, "count") : 0;
        share->longest = MAX(share->longest, left);
    }
    return stages;
}

/* Gangs that are under way get a stage of their own, for the time that they have left. Where stages
 * run in order that would make the others wait for them, so there they count in full. */
static json_t *stages_left(const json_t *contract, int64_t now, bool ordered)
{
    size_t count = count_of(contract, "stages");
    bool splits = !ordered && 2 * count <= MAX_STAGES;
    g_autofree struct stage_remaining *progress = progress_of(contract, now);
    json_t *stages = json_array();
    for (size_t i = 0; i < count; i++) {
        struct gang_group running = progress[i].running;
        struct gang_group waiting = progress[i].waiting;
        if (splits)
            add_stage(stages, item_of(contract, "stages", i), running);
        else
            waiting = (struct gang_group){running.count + waiting.count,
                                          MAX(running.longest, waiting.longest)};
        add_stage(stages, item_of(contract, "stages", i), waiting);
    }
    return stages;
}

json_t *contract_remainder(const json_t *contract, int64_t now)
{
    json_t *copy = json_copy((json_t *)contract);
    if (text_of(contract, "repeat") || !has_text(contract, "state", "active"))
        return copy;
    bool ordered =
        count_of(contract, "stages") > 1 && g_str_has_prefix(text_of(contract, "mode"), "order");
    put(copy, "stages", stages_left(contract, now, ordered));
    if (!ordered && count_of(copy, "stages") > 1)
        put_text(copy, "mode", "all");
    return copy;
}
