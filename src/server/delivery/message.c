#include "server/delivery/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define TEST_TEXT                                                                                  \
    "This is a test. Notices from earmark reach you here, and there is nothing that you need to "  \
    "do."

enum {
    MOST_IN_CHAT = 10,      /* notices, and */
    CHAT_BYTES = 12000,     /* about what a post may hold */
    BYTES_A_LINE = 57,      /* which base64 makes 76 */
    CHARACTERS_A_WORD = 10, /* so that an encoded word stays within 75 bytes */
};

static void append_base64(GString *out, const char *bytes, size_t count)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, count);
    g_string_append(out, encoded);
}

/* As RFC 2047 has it, unless no reader could take the text for anything else. */
static void append_header_text(GString *out, const char *text)
{
    if (g_str_is_ascii(text) && !strstr(text, "=?")) {
        g_string_append_printf(out, " %s\r\n", text);
        return;
    }
    while (*text) {
        const char *stop = text;
        for (int i = 0; *stop && i < CHARACTERS_A_WORD; i++)
            stop = g_utf8_next_char(stop);
        g_string_append(out, " =?UTF-8?B?");
        append_base64(out, text, (size_t)(stop - text));
        g_string_append(out, "?=\r\n");
        text = stop;
    }
}

static char *subject_of(const json_t *delivery)
{
    size_t count = count_of(delivery, "notices");
    const json_t *first = item_of(delivery, "notices", 0);
    if (count == 0)
        return g_strdup("earmark: a test");
    g_autofree char *id = text_printable(text_of(first, "id"));
    g_autofree char *event = g_strdelimit(g_strdup(text_of(first, "event")), "_", ' ');
    return g_strdup_printf("earmark: %s %s%s", id, event,
                           count > 1 ? short_text_of(", and %zu more", count - 1).text : "");
}

static GString *mail_text(const json_t *delivery)
{
    GString *text = g_string_new(flag_of(delivery, "test") ? TEST_TEXT "\r\n\r\n" : "");
    for (size_t i = 0; i < count_of(delivery, "notices"); i++) {
        g_autofree char *line = text_printable(text_of(item_of(delivery, "notices", i), "message"));
        g_string_append_printf(text, "%s\r\n\r\n", line);
    }
    g_string_append_printf(text, "-- \r\nTo have no more of these: earmark notify remove %s\r\n",
                           text_of(delivery, "subscription"));
    return text;
}

static struct short_text mail_date(int64_t now)
{
    static const char days[][4] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(now);
    g_autofree char *rest = g_date_time_format(time, "%Y %H:%M:%S +0000");
    return short_text_of("%s, %d %s %s", days[g_date_time_get_day_of_week(time) - 1],
                         g_date_time_get_day_of_month(time),
                         months[g_date_time_get_month(time) - 1], rest);
}

/* A message that is sent again has the same Message-ID, by which a mailbox can drop it. */
char *message_for_mail(const json_t *delivery, const char *from, int64_t now)
{
    g_autofree char *subject = subject_of(delivery);
    g_autoptr(GString) text = mail_text(delivery);
    GString *out = g_string_new(NULL);
    g_string_append_printf(out,
                           "From: earmark <%s>\r\nTo: %s\r\nDate: %s\r\nMessage-ID: <%s.%" PRId64
                           ".%" PRId64 "%s>\r\nSubject:",
                           from, text_of(delivery, "email"), mail_date(now).text,
                           text_of(delivery, "subscription"), number_of(delivery, "seq"),
                           flag_of(delivery, "test") ? now : 0, strchr(from, '@'));
    append_header_text(out, subject);
    g_string_append(out, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
                         "Content-Type: text/plain; charset=UTF-8\r\n"
                         "Content-Transfer-Encoding: base64\r\n\r\n");
    for (size_t at = 0; at < text->len; at += BYTES_A_LINE) {
        append_base64(out, text->str + at, MIN(BYTES_A_LINE, text->len - at));
        g_string_append(out, "\r\n");
    }
    return g_string_free(out, FALSE);
}

/* Slack and Mattermost share no escape but the three entities. So a mention, link or emoji is split
 * by a space of no width, and a mark of emphasis becomes a character that looks like it. */
static const char *chat_spelling(const char *text, const char *at)
{
    static const char *const spellings[][2] = {
        {"&", "&amp;"},  {"<", "&lt;"},   {">", "&gt;"},   {"@", "@\u200b"}, {"]", "]\u200b"},
        {"*", "\u2217"}, {"`", "\u02cb"}, {"~", "\u223c"}, {"$", "\uff04"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (*at == *spellings[i][0])
            return spellings[i][1];
    if (*at == ':' && at[1] != ' ' && !g_ascii_isdigit(at[1]))
        return ":\u200b";
    if (*at == '.' && at - text >= 3 && g_ascii_strncasecmp(at - 3, "www", 3) == 0)
        return "\u200b.";
    bool within_word = at > text && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
    return *at == '_' && !within_word ? "\uff3f" : NULL;
}

static void append_for_chat(GString *out, const char *message)
{
    g_autofree char *text = text_printable(message);
    for (const char *at = text; *at; at++) {
        const char *spelling = chat_spelling(text, at);
        g_string_append_len(out, spelling ? spelling : at, spelling ? -1 : 1);
    }
    g_string_append_c(out, '\n');
}

char *message_for_webhook(const json_t *delivery)
{
    g_autoptr(GString) text = g_string_new(flag_of(delivery, "test") ? TEST_TEXT "\n" : "");
    size_t count = count_of(delivery, "notices");
    size_t shown = 0;
    for (; shown < MIN(count, MOST_IN_CHAT) && text->len < CHAT_BYTES; shown++)
        append_for_chat(text, text_of(item_of(delivery, "notices", shown), "message"));
    if (shown < count)
        g_string_append_printf(text, "And %zu more, which 'earmark notices' shows.", count - shown);
    g_autoptr(json_t) body = json_object();
    put_text(body, "text", g_strchomp(text->str));
    put_text(body, "subscription", text_of(delivery, "subscription"));
    put_flag(body, "test", flag_of(delivery, "test"));
    json_object_set(body, "notices", json_object_get(delivery, "notices"));
    char *dumped = json_dumps(body, JSON_COMPACT);
    char *copy = g_strdup(dumped);
    free(dumped);
    return copy;
}

char *message_signature(const json_t *delivery, const char *body, int64_t now)
{
    const char *secret = text_of(delivery, "secret");
    g_autofree char *dated = g_strdup_printf("%" PRId64 ".%s", now, body);
    g_autofree char *digest = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret,
                                                        strlen(secret), dated, -1);
    return g_strdup_printf("Earmark-Signature: t=%" PRId64 ",sha256=%s", now, digest);
}
