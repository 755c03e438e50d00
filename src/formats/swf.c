#include "formats/swf.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bounds.h"
#include "base/scan.h"
#include "base/size.h"

static const char *const field_names[] = {
    "job number",  "submit time",          "wait time",
    "run time",    "allocated processors", "average CPU time",
    "used memory", "requested processors", "requested time",
};

enum {
    FIELDS_READ = G_N_ELEMENTS(field_names)
};

static bool ends_field(const char **at)
{
    bool blank = scan_blanks(at);
    bool mark = scan_one_of(at, ",;");
    scan_blanks(at);
    return blank || mark || **at == '\0';
}

/* Some traces give fractions of a second, which are dropped. */
static bool scan_field(const char **at, int64_t *value)
{
    int64_t fraction = 0;
    char sign = scan_one_of(at, "+-");
    if (!scan_digits(at, value))
        return false;
    if (scan_one_of(at, "."))
        scan_digits(at, &fraction);
    if (sign == '-')
        *value = -*value;
    return ends_field(at);
}

static struct short_text field_text(const char *at)
{
    g_autofree char *field = g_strndup(at, strcspn(at, " \t\r\n"));
    return quote(field);
}

static bool read_job(const char *at, struct swf_job *job, struct failure *failure)
{
    int64_t ignored = 0;
    int64_t *const targets[FIELDS_READ] = {
        &ignored, &job->submit, &ignored,        &job->run_time,       &job->allocated,
        &ignored, &ignored,     &job->requested, &job->requested_time,
    };
    for (int i = 0; i < FIELDS_READ; i++) {
        const char *field = at;
        if (*at == '\0')
            return invalid(failure, "the job has %d fields, and so no %s", i, field_names[i]);
        if (!scan_field(&at, targets[i]))
            return invalid(failure, "%s: %s is not a number", field_names[i],
                           field_text(field).text);
        if (targets[i] != &ignored && ABS(*targets[i]) > MAX_TIME)
            return invalid(failure, "%s: %s is too large", field_names[i], field_text(field).text);
    }
    return true;
}

static bool read_comment(const char *at, struct swf_trace *trace, struct failure *failure)
{
    scan_blanks(&at);
    const char *const *keys = WORDS("MaxProcs", "MaxNodes");
    int key = scan_word(&at, keys);
    scan_blanks(&at);
    if (key < 0 || !scan_one_of(&at, ":="))
        return true;
    /* A remark may follow the number, as in "MaxProcs: 1024 (512 nodes of 2)". */
    g_autofree char *number = g_strstrip(g_strndup(at, strcspn(at, "(;#")));
    /* As in a job's fields, -1 is for what is not known. */
    if (g_str_equal(number, "-1"))
        return true;
    if (key == 0)
        return count_parse(number, &trace->max_procs, failure) || failed_in(failure, "MaxProcs");
    /* It is only a stand-in, so one that isn't a number is no reason to refuse the trace. */
    struct failure ignored;
    if (!count_parse(number, &trace->max_nodes, &ignored))
        trace->max_nodes = 0;
    return true;
}

static bool read_line(const char *at, struct swf_trace *trace, struct failure *failure)
{
    if (scan_end(&at))
        return true;
    if (scan_one_of(&at, ";#"))
        return read_comment(at, trace, failure);
    if (trace->jobs->len == SWF_MOST_JOBS)
        return invalid(failure, "the trace has more than the limit of %d jobs", SWF_MOST_JOBS);
    struct swf_job job;
    if (!read_job(at, &job, failure))
        return false;
    g_array_append_val(trace->jobs, job);
    return true;
}

static bool read_lines(gzFile file, struct swf_trace *trace, struct failure *failure)
{
    g_autofree char *line = g_malloc(SWF_LONGEST_LINE + 2);
    int status = Z_OK;
    int64_t number = 0;
    while (gzgets(file, line, SWF_LONGEST_LINE + 2)) {
        size_t length = strlen(line);
        number++;
        if (length == 0 || line[length - 1] != '\n') {
            gzerror(file, &status);
            if (status != Z_OK)
                break;
            if (!gzeof(file))
                return invalid(failure, "line %" PRId64 " %s", number,
                               length > SWF_LONGEST_LINE ? "is longer than the limit of 1 MiB"
                                                         : "is not plain text; save it as UTF-8");
        }
        if (strchr(g_strchomp(line), '\r'))
            return invalid(failure, "its lines end in carriage returns; save it with line feeds");
        if (!read_line(text_after_bom(line), trace, failure))
            return failed_in(failure, "line %" PRId64, number);
    }
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return invalid(failure, "it can't be read: %s", g_strerror(errno));
    return status == Z_OK ||
           invalid(failure, "its compressed data is damaged or cut short after line %" PRId64,
                   number);
}

bool swf_read(int fd, struct swf_trace *trace, struct failure *failure)
{
    gzFile file = gzdopen(fd, "rb");
    if (!file) {
        close(fd);
        return invalid(failure, "it can't be read");
    }
    *trace = (struct swf_trace){g_array_new(FALSE, FALSE, sizeof(struct swf_job)), 0, 0};
    bool ok = read_lines(file, trace, failure);
    gzclose(file);
    if (!ok)
        g_array_unref(g_steal_pointer(&trace->jobs));
    return ok;
}
