/* The fields of a request: how each is declared, checked and read into a struct. */
#ifndef EARMARK_API_FIELD_H
#define EARMARK_API_FIELD_H

#include <jansson.h>

#include "admit/request.h"
#include "base/bounds.h"
#include "base/failure.h"

enum field_type {
    /* Read into a const char *. */
    FIELD_NAME,  /* of a pool, project or promise */
    FIELD_LABEL, /* a user, key or zone: a name that may hold a slash */
    FIELD_TEXT,
    FIELD_HOSTS, /* a hostlist */
    /* Read into a struct id. */
    FIELD_ID,
    /* Read into a struct number. */
    FIELD_CHOICE, /* the position among the choices */
    FIELD_FLAG,
    FIELD_COUNT,
    FIELD_NODES,   /* a count, or -1 for a hostlist, which is then the text */
    FIELD_MEMORY,  /* MiB */
    FIELD_DECIMAL, /* millionths */
    FIELD_TIME,
    FIELD_END, /* a time, or NEVER */
    FIELD_DURATION,
    /* Read into a json_t * that is an array. */
    FIELD_LABELS,
    FIELD_RECORDS, /* objects, which the operation reads */
    /* Read into a json_t * that is an object. */
    FIELD_RECORD,
};

/* A list of fields ends with one that has no name. */
struct field {
    const char *name;
    enum field_type type;
    bool required;
    bool may_be_empty;  /* a hostlist of no nodes is a count of 0 */
    bool may_be_never;  /* so may a duration */
    bool of_occurrence; /* an id may be that of one occurrence */
    size_t offset;
    const char *help;
    int64_t least, most;        /* of a count, or in wholes of a decimal */
    const char *const *choices; /* NULL-terminated */
    const struct field *items;  /* of records, unless they are whole requests */
};

/* Declares the field that is read into this member of this struct. */
#define FIELD_OF(owner, member, field_type, ...)                                                   \
    {                                                                                              \
        .name = #member, .type = field_type, .offset = offsetof(owner, member),                    \
        .help = __VA_ARGS__                                                                        \
    }

const char *field_type_name(enum field_type type);

/* NULL if the list, which may be NULL, has no such field. */
const struct field *field_find(const struct field *fields, const char *name);

/* Fails on a member that is in neither list. `more` may be NULL. */
bool fields_check_known(const struct field *fields, const struct field *more, json_t *object,
                        struct failure *failure);

/* Reads the listed fields into `target`, which starts as zeroes and then borrows from the object.
 * A null counts as left out. */
bool fields_read(const struct field *fields, json_t *object, const struct moment *moment,
                 void *target, struct failure *failure);

/* Both of the above, for an object that has one list of fields. */
bool fields_read_all(const struct field *fields, json_t *object, const struct moment *moment,
                     void *target, struct failure *failure);

/* Sets a member for each of the fields that is given in `source`, to read back the same at any
 * time and in any zone. */
void fields_write(const struct field *fields, const void *source, json_t *object);

/* 1 for yes, on, true and the like, 0 for their opposites, and otherwise -1. */
int flag_parse(const char *text);

/* The value for a field that arrives as text, from a command line or a cell. It is NULL if the
 * text is not UTF-8. */
json_t *field_from_text(const struct field *field, const char *text);

#endif
