#include "server/delivery/transport.h"

#include <string.h>

#include "api/notices/notices.h"
#include "client/libcurl.h"
#include "server/delivery/message.h"

static bool read_password(struct transport *transport, const char *path, struct failure *failure)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        return invalid(failure, "--smtp-password-file: %s", error->message);
    const char *line = text_after_bom(text);
    transport->password = g_strndup(line, strcspn(line, "\r\n"));
    return *transport->password ||
           invalid(failure, "--smtp-password-file: the first line of %s is empty",
                   quote(path).text);
}

bool transport_init(struct transport *transport, const struct server_settings *settings,
                    struct failure *failure)
{
    transport->settings = settings;
    if (!settings->smtp)
        return !(settings->smtp_from || settings->smtp_user || settings->smtp_password_file ||
                 settings->smtp_ca || settings->smtp_plain.value) ||
               invalid(failure, "the options for mail need --smtp, to say where to send it");
    if (!g_regex_match_simple("\\Asmtps?://[^@\\s]+\\z", settings->smtp, 0, 0))
        return invalid(failure, "--smtp must be like smtp://mail.example.org:587 or "
                                "smtps://mail.example.org, with no user or password");
    if (!settings->smtp_from)
        return invalid(failure, "--smtp needs --smtp-from, the address that mail comes from");
    if (!text_check_mail_address(settings->smtp_from, failure))
        return failed_in(failure, "--smtp-from");
    if (!settings->smtp_user != !settings->smtp_password_file)
        return invalid(failure, "--smtp-user and --smtp-password-file go together");
    if (settings->smtp_user && settings->smtp_plain.value)
        return invalid(failure, "--smtp-plain would send the password in the clear");
    return libcurl_load(failure) &&
           (!settings->smtp_user ||
            read_password(transport, settings->smtp_password_file, failure));
}

void transport_clear(struct transport *transport)
{
    g_free(transport->password);
}

static size_t give_text(char *buffer, size_t size, size_t count, void *context)
{
    const char **rest = context;
    size_t length = strnlen(*rest, size * count);
    memcpy(buffer, *rest, length);
    *rest += length;
    return length;
}

static size_t ignore_answer(const char *bytes, size_t size, size_t count, void *unused)
{
    (void)bytes;
    (void)unused;
    return size * count;
}

static int is_stopping(void *transport, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ((struct transport *)transport)->stopping;
}

/* The message names no URL, since members may read it. */
static bool perform(struct transport *transport, CURL *curl, struct failure *failure)
{
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, (long)DELIVERY_SECONDS);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, ignore_answer);
    libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, transport);
    CURLcode code = libcurl.easy_perform(curl);
    long status = 0;
    libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 400 || (code == CURLE_OK && status / 100 != 2))
        return failed(failure, FAILURE_UNAVAILABLE, "the receiver answered %ld", status);
    return code == CURLE_OK ||
           failed(failure, FAILURE_UNAVAILABLE, "%s", libcurl.easy_strerror(code));
}

static bool send_mail(struct transport *transport, CURL *curl, const json_t *delivery, int64_t now,
                      struct failure *failure)
{
    const struct server_settings *settings = transport->settings;
    if (!settings->smtp)
        return failed(failure, FAILURE_UNAVAILABLE,
                      "the server sends no mail: start it with --smtp");
    g_autofree char *message = message_for_mail(delivery, settings->smtp_from, now);
    const char *rest = message;
    struct curl_slist *recipients = libcurl.slist_append(NULL, text_of(delivery, "email"));
    libcurl.easy_setopt(curl, CURLOPT_URL, settings->smtp);
    libcurl.easy_setopt(curl, CURLOPT_USE_SSL,
                        (long)(settings->smtp_plain.value ? CURLUSESSL_NONE : CURLUSESSL_ALL));
    if (settings->smtp_ca)
        libcurl.easy_setopt(curl, CURLOPT_CAINFO, settings->smtp_ca);
    libcurl.easy_setopt(curl, CURLOPT_USERNAME, settings->smtp_user);
    libcurl.easy_setopt(curl, CURLOPT_PASSWORD, transport->password);
    libcurl.easy_setopt(curl, CURLOPT_MAIL_FROM, settings->smtp_from);
    libcurl.easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    libcurl.easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    libcurl.easy_setopt(curl, CURLOPT_READFUNCTION, give_text);
    libcurl.easy_setopt(curl, CURLOPT_READDATA, (void *)&rest);
    bool sent = perform(transport, curl, failure);
    libcurl.slist_free_all(recipients);
    return sent;
}

static bool send_webhook(struct transport *transport, CURL *curl, const json_t *delivery,
                         int64_t now, struct failure *failure)
{
    g_autofree char *body = message_for_webhook(delivery);
    g_autofree char *signature = message_signature(delivery, body, now);
    struct curl_slist *headers = libcurl.slist_append(NULL, "Content-Type: application/json");
    headers = libcurl.slist_append(libcurl.slist_append(headers, signature), "Expect:");
    libcurl.easy_setopt(curl, CURLOPT_URL, text_of(delivery, "webhook"));
    libcurl.easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "earmark");
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    bool sent = perform(transport, curl, failure);
    libcurl.slist_free_all(headers);
    return sent;
}

bool transport_send(struct transport *transport, const json_t *delivery, struct failure *failure)
{
    if (!libcurl_load(failure))
        return false;
    CURL *curl = libcurl.easy_init();
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    bool sent = (text_of(delivery, "email") ? send_mail : send_webhook)(transport, curl, delivery,
                                                                        now, failure);
    libcurl.easy_cleanup(curl);
    return sent;
}
