/* Counts and amounts of memory, as people write them. */
#ifndef EARMARK_BASE_SIZE_H
#define EARMARK_BASE_SIZE_H

#include "base/text.h"

/* Reads a whole number such as 12, 12.0 or 1 200. One that is too large saturates. */
bool count_parse(const char *text, int64_t *count, struct failure *failure);

/* Reads a number such as 12, 0.05, 0,05 or 10% into millionths. Its whole part is at most
 * MAX_DECIMAL. */
bool decimal_parse(const char *text, int64_t *millionths, struct failure *failure);

/* The number in full, such as "0.05". It is not negative. */
struct short_text decimal_text(int64_t millionths);

/* Reads 512M, 64G, 64 GB or 1.5TiB into MiB. Every unit is a power of 1024, as in Slurm. */
bool memory_parse(const char *text, int64_t *mebibytes, struct failure *failure);

/* The amount in the largest unit that divides it, such as "64G". */
struct short_text memory_text(int64_t mebibytes);

#endif
