#include "place/eviction.h"

/* What is short during [start, end). Only the amounts above 0 count. */
struct lack {
    int64_t start, end;
    struct shape amount;
};

void eviction_init(struct eviction *eviction)
{
    *eviction = (struct eviction){.victims = g_array_new(FALSE, FALSE, sizeof(struct victim)),
                                  .lacks = g_array_new(FALSE, FALSE, sizeof(struct lack))};
}

void eviction_clear(struct eviction *eviction)
{
    g_array_unref(eviction->victims);
    g_array_unref(eviction->lacks);
}

static bool is_lacking(const struct lack *lack)
{
    return !shape_within(lack->amount, (struct shape){0});
}

static void find_lacks(GArray *lacks, const struct node_load *load, const struct node_use *use,
                       struct shape node)
{
    struct shape most = shape_plus(node, use->slot, -1);
    guint count = 0;
    g_array_set_size(lacks, load->count);
    for (guint i = node_load_seek(load, use->start);
         i < load->count && load->steps[i].start < use->end; i++) {
        struct lack lack = {MAX(load->steps[i].start, use->start),
                            MIN(node_load_step_end(load, i), use->end),
                            shape_plus(load->steps[i].used, most, -1)};
        g_array_index(lacks, struct lack, count) = lack;
        count += is_lacking(&lack);
    }
    g_array_set_size(lacks, count);
}

/* In 64ths of what is lacking. */
static int64_t relief_of(int64_t freed, int64_t lacking)
{
    if (lacking <= 0)
        return 0;
    return freed >= lacking ? 64 : units_for(64 * freed, lacking);
}

static int64_t relief(struct shape slot, struct shape lacking)
{
    return relief_of(slot.cores, lacking.cores) + relief_of(slot.mebibytes, lacking.mebibytes) +
           relief_of(slot.gpus, lacking.gpus);
}

/* Of those that help with the first lack, the one that does most for its weight in all of them. */
static struct victim *best_victim(GArray *victims, const struct lack *first,
                                  const struct lack *stop, int64_t affordable, int64_t *work)
{
    struct victim *best = NULL;
    int64_t best_relief = 0;
    FOR_EACH (struct victim, victim, victims) {
        const struct local_item *item = victim->item;
        if (item->use.start > first->start)
            break;
        if (item->use.end <= first->start || victim->slots == item->use.slots ||
            item->weight >= affordable || relief(item->use.slot, first->amount) == 0)
            continue;
        int64_t sum = 0;
        for (const struct lack *lack = first; lack < stop && lack->start < item->use.end;
             lack++, ++*work)
            sum += relief(item->use.slot, lack->amount);
        if (!best || sum * best->item->weight > best_relief * item->weight) {
            best = victim;
            best_relief = sum;
        }
    }
    return best;
}

static void relieve(GArray *lacks, const struct node_use *use, int64_t slots)
{
    FOR_EACH (struct lack, lack, lacks)
        if (use->start <= lack->start && lack->start < use->end)
            lack->amount = shape_plus(lack->amount, use->slot, -slots);
}

static bool is_needed(const GArray *lacks, const struct node_use *use)
{
    FOR_EACH (const struct lack, lack, lacks)
        if (use->start <= lack->start && lack->start < use->end &&
            !shape_within(shape_plus(lack->amount, use->slot, 1), (struct shape){0}))
            return true;
    return false;
}

/* One that was chosen later may have made another needless. */
static void spare_needless(struct eviction *eviction)
{
    FOR_EACH (struct victim, victim, eviction->victims) {
        while (victim->slots > 0 && !is_needed(eviction->lacks, &victim->item->use)) {
            relieve(eviction->lacks, &victim->item->use, -1);
            victim->slots--;
            eviction->cost -= victim->item->weight;
        }
    }
}

bool eviction_plan(struct eviction *eviction, struct neighbourhood *around,
                   const struct local_item *item, int64_t step, int64_t limit)
{
    const struct local_node *node = neighbourhood_node(around, eviction->node);
    find_lacks(eviction->lacks, &node->load, &item->use, around->witness->calendar->node);
    guint count = 0;
    g_array_set_size(eviction->victims, node->items->len);
    eviction->cost = 0;
    FOR_EACH (const struct local_item, other, node->items) {
        if (other->use.start >= item->use.end)
            break;
        g_array_index(eviction->victims, struct victim, count) = (struct victim){other, 0};
        count += other->use.end > item->use.start && !other->fixed && other->kept_until <= step &&
                 other->weight < limit && !uses_offset(&item->use, &other->use);
    }
    g_array_set_size(eviction->victims, count);
    around->work += 10 + node->items->len / 4 + eviction->victims->len + eviction->lacks->len;
    FOR_EACH (struct lack, lack, eviction->lacks) {
        while (is_lacking(lack)) {
            struct victim *victim = best_victim(eviction->victims, lack, lack_stop,
                                                limit - eviction->cost, &around->work);
            if (!victim)
                return false;
            victim->slots++;
            eviction->cost += victim->item->weight;
            relieve(eviction->lacks, &victim->item->use, 1);
            around->work += 2 + (eviction->victims->len + eviction->lacks->len) / 4;
        }
    }
    spare_needless(eviction);
    return true;
}
