/* The certificate that the server shows, kept up to date with its files. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_CERTIFICATE_H
#define EARMARK_SERVER_HTTP_CERTIFICATE_H

#include "base/failure.h"
#include "server/http/access_log.h"

struct certificate;

/* In PEM form. */
struct pem_pair {
    char *chain, *key;
};

/* The names must outlast it. */
struct certificate *certificate_load(const char *chain_file, const char *key_file,
                                     struct failure *failure);

/* No connection may be open. NULL is allowed. */
void certificate_destroy(struct certificate *certificate);

/* The one in use, until the next refresh. */
struct pem_pair certificate_pem(const struct certificate *certificate);

/* Takes up what the files hold now, if that is new and good. The log is told so, or why not. Only
 * one thread may call it. */
void certificate_refresh(struct certificate *certificate, struct access_log *log);

/* Has a gnutls_session_t show the one in use. Its handshake must not have begun. */
void certificate_present(const struct certificate *certificate, void *session);

#endif
