/* Tables in CSV, as people and spreadsheets save them. */
#ifndef EARMARK_FORMATS_SHEET_H
#define EARMARK_FORMATS_SHEET_H

#include "base/failure.h"

struct column {
    /* The headings that it goes by, in lower case. Only their letters and digits count. */
    const char *headings[14];
};

struct sheet_row {
    int line;
    const char *cells[]; /* in the order of the columns, trimmed, and NULL where there is nothing */
};

/* A column whose heading is unknown. */
struct unused_column {
    const char *heading;
    const char *first; /* its first cell that is filled, or NULL */
};

struct sheet {
    const struct column *columns;
    size_t count;
    /* The rest is for sheet_read() to fill in. */
    char separator;
    int header_line;
    bool *has;       /* whether the header has each column */
    GPtrArray *rows; /* struct sheet_row */
    GArray *unused;  /* struct unused_column */
    GStringChunk *texts;
};

/* Reads UTF-8 text. It finds the separator and the header, under any titles, and passes over
 * empty rows, # comments and repeats of the header. Clear the sheet even after a failure. */
bool sheet_read(const char *text, struct sheet *sheet, struct failure *failure);
void sheet_clear(struct sheet *sheet);

typedef struct sheet sheet_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sheet_t, sheet_clear)

/* The column whose heading this one might be a mistyping of, or -1. */
int sheet_column_like(const struct sheet *sheet, const char *heading);

/* Appends a row. A cell that a spreadsheet would run as a formula gets an apostrophe in front,
 * which sheet_read() takes off again. */
void sheet_write_row(GString *out, const char *const *cells, size_t count);

#endif
