#include "cli/views/contract.h"

#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/json.h"
#include "cli/views/series.h"

enum {
    STAGES_SHOWN = 8
};

bool is_contract(const json_t *promise)
{
    return has_text(promise, "kind", "contract");
}

bool may_move(const json_t *contract)
{
    return !flag_of(contract, "fixed") && has_text(contract, "state", "scheduled");
}

const char *stage_unit(const json_t *stage)
{
    if (json_object_get(stage, "slots"))
        return "slots";
    return json_object_get(stage, "cores") ? "cores" : "nodes";
}

static int64_t gpus_a_slot(const json_t *sized)
{
    return number_of(json_object_get(sized, "slot"), "gpus");
}

struct short_text stage_amount(const json_t *stage, int64_t count)
{
    if (gpus_a_slot(stage) > 0)
        return counted(count * gpus_a_slot(stage), "GPU");
    struct short_text noun = short_text_of("%s", stage_unit(stage));
    noun.text[strlen(noun.text) - 1] = '\0';
    return counted(count, noun.text);
}

struct short_text contract_size(const json_t *sized)
{
    return gpus_a_slot(sized) > 0 ? stage_amount(sized, number_of(sized, "slots"))
                                  : size_text(sized);
}

struct short_text promise_size(const json_t *promise)
{
    return is_contract(promise) ? contract_size(promise) : size_text(promise);
}

/* Of a stage that has slots, or of a contract. One slot, or single GPUs, read as a lease's do. */
static struct short_text slots_in_full(const json_t *sized)
{
    json_t *slot = json_object_get(sized, "slot");
    int64_t count = number_of(sized, "slots");
    int64_t gpus = gpus_a_slot(sized);
    if (gpus > 1 && count > 1)
        return short_text_of("%s (%s, each %s)", contract_size(sized).text,
                             counted(count, "slot").text, shape_text(slot).text);
    g_autoptr(json_t) size =
        json_pack("{ss sO}", "unit", gpus > 0 ? "gpus" : "slots", "slot", slot);
    put_number(size, "slots", count);
    put_number(size, "cores", count * number_of(slot, "cores"));
    put_number(size, "gpus", count * gpus);
    return size_in_full(size);
}

struct short_text size_as_asked(const struct view *view, const json_t *promise)
{
    if (is_contract(promise) && gpus_a_slot(promise) > 0)
        return slots_in_full(promise);
    if (!json_object_get(view->request, "gpus") || text_of(promise, "unit"))
        return size_in_full(promise);
    return short_text_of("%s (%s)", counted(number_of(promise, "gpus"), "GPU").text,
                         size_in_full(promise).text);
}

struct short_text stage_text(const json_t *stage)
{
    int64_t count = number_of(stage, stage_unit(stage));
    int64_t gang = number_of(stage, "gang");
    return short_text_of(
        "%s for %s%s",
        (json_object_get(stage, "slot") ? slots_in_full(stage) : stage_amount(stage, count)).text,
        duration_text(number_of(stage, "duration")).text,
        gang < count
            ? short_text_of(", in gangs of %" PRId64, gang * MAX(1, gpus_a_slot(stage))).text
            : "");
}

struct short_text work_text(const json_t *contract)
{
    size_t stages = count_of(contract, "stages");
    const char *mode = text_of(contract, "mode");
    if (stages == 1)
        return contract_size(contract);
    if (g_str_equal(mode, "any"))
        return short_text_of("one of %zu stages", stages);
    if (g_str_equal(mode, "all"))
        return short_text_of("%zu stages", stages);
    return short_text_of("%zu stages in order%s", stages,
                         g_str_equal(mode, "order") ? "" : " without gaps");
}

/* From the `arrival` to the `deadline` of a contract or one of its occurrences, as span_of(). */
static struct short_text window_text(const struct view *view, const json_t *run)
{
    g_autoptr(json_t) window =
        json_pack("{ss* ss*}", "start", text_of(run, "arrival"), "end", text_of(run, "deadline"));
    return span_of(view, window);
}

char *contract_in_words(const struct view *view, const json_t *contract)
{
    bool single = count_of(contract, "stages") == 1;
    struct short_text work = single ? size_as_asked(view, contract) : work_text(contract);
    bool recurs = is_series(contract);
    return g_strdup_printf("%s %s %s, %s%s", work.text, single ? "of" : "on",
                           text_of(contract, "pool"), recurs ? "with a window " : "",
                           recurs ? series_text(contract).text : span_of(view, contract).text);
}

/* The sentence above has said all of a single stage that runs once and in one piece. */
static void say_stages(const json_t *contract)
{
    size_t count = count_of(contract, "stages");
    const json_t *first = item_of(contract, "stages", 0);
    if (count == 1 && (text_of(contract, "repeat") || number_of(first, "gang") < size_of(contract)))
        say_detail("Work:", "%s", stage_text(first).text);
    for (size_t i = 0; count > 1 && i < MIN(count, STAGES_SHOWN); i++)
        say_detail(short_text_of("Stage %zu:", i).text, "%s",
                   stage_text(item_of(contract, "stages", i)).text);
    if (count > STAGES_SHOWN)
        say_detail("", "and %s", counted((int64_t)(count - STAGES_SHOWN), "more stage").text);
}

static void say_moves(const struct view *view, const json_t *contract)
{
    bool recurs = is_series(contract);
    if (flag_of(contract, "fixed"))
        say_detail("Moves:", "%s", "no, it is fixed");
    else if (recurs || may_move(contract))
        say_detail("Moves:", "%s may move inside its window, until it starts or has a lease",
                   recurs ? "each run" : "it");
    else
        say_detail("Moves:", "%s", "no, it has started");
    if (!may_move(contract))
        return;
    g_autofree char *command = command_for(view, "wait", text_of(contract, "id"));
    say_detail("To wait:", "%s", command);
}

void say_contract(const struct view *view, const json_t *contract)
{
    if (text_of(contract, "deadline"))
        say_detail("Window:", "%s", window_text(view, contract).text);
    say_stages(contract);
    say_moves(view, contract);
}
