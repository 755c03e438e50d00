/* Users' text: checking names, showing values safely, and guessing what a typo meant. */
#ifndef EARMARK_BASE_TEXT_H
#define EARMARK_BASE_TEXT_H

#include <stdint.h>

#include "base/failure.h"

/* A short string returned by value, for use as `quote(name).text` within one expression. */
struct short_text {
    char text[400];
};

struct short_text short_text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The text in quotes, made printable, without any URL's password, and shortened if it is long. */
struct short_text quote(const char *text);

/* "1 node", "2 nodes". */
struct short_text counted(int64_t count, const char *noun);

/* A copy with control characters and stray bytes written as escapes. The caller frees it. */
char *text_printable(const char *text);

/* A copy in which a URL has lost its password, even one that is badly escaped. The caller frees it.
 */
char *text_without_password(const char *text);

/* The text after its byte order mark, if it has one. */
const char *text_after_bom(const char *text);

/* Fails on U+FFFD, which stands for a file's bytes that were not UTF-8. Readers call it on what
 * they use, so that such a byte in a comment does no harm. */
bool text_check_decoded(const char *text, struct failure *failure);

/* Accepts 1 to MAX_NAME_BYTES bytes of printable UTF-8 with no blank at either end. */
bool text_check_label(const char *text, struct failure *failure);

/* Accepts a label without a slash: the name of a pool, project or promise. */
bool text_check_name(const char *text, struct failure *failure);

/* Accepts one bare address in ASCII, which is then safe in a header and in an SMTP command. */
bool text_check_mail_address(const char *text, struct failure *failure);

/* A NULL-terminated list, in place. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The position of `word` in a NULL-terminated list, ignoring case, or -1. */
int text_index(const char *word, const char *const *words);

/* Sorts an array of strings by their bytes. */
void text_sort(GPtrArray *texts);

/* Allocates `size` zeroed bytes with a copy of each text behind them, and points the texts at the
 * copies, so that one g_free() frees all. A text may be NULL. */
void *text_pack_behind(size_t size, const char **const texts[], size_t count);

/* Start with {.typed = word}, offer every candidate, then ask for the hint. */
struct guess {
    const char *typed;
    const char *best;
    size_t distance;
};

void guess_offer(struct guess *guess, const char *candidate);

/* "; did you mean 'x'?", or "" when no candidate was close. */
struct short_text guess_hint(const struct guess *guess);

#endif
