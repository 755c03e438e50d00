/* Which holder a promise has. A holder's leases and reservations offset each other.
 *
 * A key tells a holder from every other in its pool, and is what the store keeps. No name is empty
 * or has a slash, so none of these forms can be taken for another:
 *
 *     chem         HOLDER_PROJECT
 *     chem/class   HOLDER_RESERVATION, whose key is the reservation's id
 *     chem//       the same, of a reservation that has no name yet
 *     chem/        HOLDER_UNRESERVED
 */
#ifndef EARMARK_MODEL_HOLDER_ID_H
#define EARMARK_MODEL_HOLDER_ID_H

enum holder_scope {
    HOLDER_PROJECT,     /* all of a project's that have no other */
    HOLDER_RESERVATION, /* one reservation or contract, and the leases that name it */
    HOLDER_UNRESERVED, /* leases that are to use no reservation, such as a scheduler's other jobs */
};

/* All zeroes is the promise's own project. The texts are a struct details'. */
struct holder_id {
    enum holder_scope scope;
    char *account; /* the project that answers for it */
    char *key;
};

struct details;
struct terms;

/* Each gives the details a holder. */

void details_set_project_holder(struct details *details);

/* `name` is NULL if the reservation has none yet. */
void details_set_reservation_holder(struct details *details, const char *project, const char *name);

void details_set_unreserved_holder(struct details *details, const char *project);

/* That of a promise of this project on these terms. */
void details_set_holder_of(struct details *details, const struct terms *terms, const char *project);

/* The key may be NULL, for the promise's own project. */
void details_set_holder_by_key(struct details *details, const char *key);

#endif
