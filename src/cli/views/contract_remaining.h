/* What a contract has still to do. */
#ifndef EARMARK_CLI_VIEWS_CONTRACT_REMAINING_H
#define EARMARK_CLI_VIEWS_CONTRACT_REMAINING_H

#include <jansson.h>
#include <stdint.h>

/* A copy of the reply's contract, for the caller to own. If it has started and doesn't recur, its
 * `stages` and `mode` are those that would do what is left at `now`. */
json_t *contract_remainder(const json_t *contract, int64_t now);

#endif
