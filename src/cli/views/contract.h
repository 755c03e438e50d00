/* A contract, in words. */
#ifndef EARMARK_CLI_VIEWS_CONTRACT_H
#define EARMARK_CLI_VIEWS_CONTRACT_H

#include <jansson.h>
#include <stdint.h>

#include "cli/views/wording.h"

bool is_contract(const json_t *promise);

/* Whether its run that is next may still be planned anew. */
bool may_move(const json_t *contract);

/* A contract doesn't keep how its size was given, so slots that have GPUs are told in GPUs. */
struct short_text contract_size(const json_t *sized);

/* That for a contract, and size_text() for any other promise. */
struct short_text promise_size(const json_t *promise);

/* size_in_full(), with its GPUs in front if the request gave whole nodes in those. */
struct short_text size_as_asked(const struct view *view, const json_t *promise);

/* So many of what the stage counts: "10 nodes", "24 cores", "8 GPUs" or "4 slots". */
struct short_text stage_amount(const json_t *stage, int64_t count);

/* The member that has the stage's size: "nodes", "cores" or "slots". */
const char *stage_unit(const json_t *stage);

/* "40 nodes for 2h, in gangs of 10" */
struct short_text stage_text(const json_t *stage);

/* "40 nodes", or "3 stages in order". */
struct short_text work_text(const json_t *contract);

/* What it is for, in which pool, and when. The caller frees it. */
char *contract_in_words(const struct view *view, const json_t *contract);

/* A line each for its window, its first few stages, and whether it may move. */
void say_contract(const struct view *view, const json_t *contract);

/* A copy of the reply's contract, for the caller to own. If it has started and doesn't recur, its
 * `stages` and `mode` are those that would do what is left at `now`. */
json_t *contract_remainder(const json_t *contract, int64_t now);

/* A chart with a row for each stage, and the first and last waves. Nothing if it has no plan,
 * or was cancelled. */
void print_plan(const struct view *view, const json_t *contract);

#endif
