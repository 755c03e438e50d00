/* The readers of Slurm's and Maui's files. Each row has a text and a part of what it comes to:
 * its entries and warnings on a line each, or "!" and its failure. */
#include <inttypes.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/instant.h"
#include "base/zone.h"
#include "formats/maui.h"
#include "formats/maui_hosts.h"
#include "formats/scontrol.h"
#include "formats/slurm_conf.h"
#include "testing.h"

#define MARCH_15_NOON_IN_DENVER 1805133600 /* a Monday, the day after the clocks go forward */
#define RECORD "ReservationName=r StartTime=2027-04-01T09:00:00 "
#define TWO_HOURS RECORD "EndTime=2027-04-01T11:00:00 Nodes=n1 "
#define SR "SRCFG[s] TASKCOUNT=1 USERLIST=u "

typedef bool describer(const char *text, struct reading *reading, GString *out,
                       struct failure *failure);

static void check_rows(describer *describe, const char *const rows[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct failure failure;
        g_autoptr(reading_t) reading = reading_create();
        g_autoptr(GString) out = g_string_new(NULL);
        if (!describe(rows[i][0], reading, out, &failure))
            g_string_printf(out, "!%s\n", failure.message);
        g_autoptr(GPtrArray) warnings = reading_warnings(reading);
        for (guint j = 0; j < warnings->len; j++)
            g_string_append_printf(out, "%s\n", (char *)warnings->pdata[j]);
        g_string_append_c(out, '$');
        if (!strstr(out->str, rows[i][1]))
            fail_msg("%s\ngave\n%s\nwithout\n%s", rows[i][0], out->str, rows[i][1]);
    }
}

static void append_nodes(GString *out, const GPtrArray *nodes)
{
    g_autofree char *hostlist = hostlist_compress((const char *const *)nodes->pdata, nodes->len);
    g_string_append_printf(out, " %s\n", hostlist);
}

static void append_shape(GString *out, struct shape shape)
{
    g_string_append_printf(out, " %" PRId64 "c %" PRId64 "M %" PRId64 "g", shape.cores,
                           shape.mebibytes, shape.gpus);
}

static bool describe_conf(const char *text, struct reading *reading, GString *out,
                          struct failure *failure)
{
    struct slurm_conf conf;
    bool ok = slurm_conf_read(text, reading, &conf, failure);
    FOR_EACH (const struct node_type, group, conf.groups) {
        g_string_append(out, group->prefix);
        append_shape(out, group->shape);
        append_nodes(out, group->nodes);
    }
    FOR_EACH (const struct node_outage, outage, conf.outages) {
        g_string_append(out, outage->state);
        append_nodes(out, outage->nodes);
    }
    slurm_conf_clear(&conf);
    return ok;
}

TEST(slurm_conf)
{
    static const char *const rows[][2] = {
        {"\xef\xbb\xbfnodename = a-[1-2]\\\r\n\tPROCS=4 \\ # big\r RealMemory=\"9\"",
         "a 4c 9M 0g a-[1-2]\n$"},
        {"NodeName=a1 CPUs=32 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", "16c 0M 0g a1\n$"},
        {"NodeName=a1 CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", "16c 0M 0g a1\n$"},
        {"NodeName=a1 CPUs=64 CoresPerSocket=8 ThreadsPerCore=2", "32c 0M 0g a1\n$"},
        {"NodeName=a1 CPUs=64 ThreadsPerCore=2", "32c 0M 0g a1\n$"},
        {"NodeName=DEFAULT Sockets=9\nNodeName=a1 Boards=2 SocketsPerBoard=2 CoresPerSocket=3",
         "12c 0M 0g a1\n$"},
        {"NodeName=a1 CPUs=7 Sockets=2 CoresPerSocket=8", "line 1: CPUs=7 doesn't match"},
        {"NodeName=a1", "1c 0M 0g a1\nline 1: no CPUs"},
        {"NodeName=a1 CPUs=8 ThreadsPerCore=2 CpuSpecList=7,0-1 RealMemory=9 MemSpecLimit=2",
         "2c 7M 0g a1\nline 1: cores and memory"},
        {"NodeName=default CPUs=2\nNodeName=DEFAULT RealMemory=5\nNodeName=a1 CPUs=3\nNodeName=b1",
         "a 3c 5M 0g a1\nb 2c 5M 0g b1\n$"},
        {"NodeName=a1 CPUs=1 Gres=gpu:x:2(S:0,1),mps:9,GPU,gpu:y,gpu:2080:no_consume:3",
         " 7g a1\n"},
        {"NodeName=a1 CPUs=1 Gres=mps:9", "line 1: the Gres 'mps' has no counterpart"},
        {"NodeName=a1 Gres=gpu:x:1\nNodeName=a2 Gres=gpu:y:1", "a1\na 1c 0M 1g a2\n"},
        {"NodeName=a1 Feature=x,y\nNodeName=b1 Feature=x\nNodeName=c1 Features=y,x,y",
         "a 1c 0M 0g a1,c1\nb 1c 0M 0g b1\n"},
        {"DownNodes=a[2-3] Reason=\"CPUs=0 \\#4\"\nNodeName=a[1-2] State=DRAIN\nNodeName=a3",
         "down a[2-3]\ndrain a1\n"},
        {"A=1\nB=2\nNodeName=a1 CPUs=1\nC=3", "lines 1-2, 4: settings that don't define"},
        {"NodeName=a1 CPUs=1 RealMemroy=4", "line 1: 'RealMemroy' is not a node's setting"},
        {"NodeName=a1 CPUs=1\ninclude x.conf", "line 2: the Include 'x.conf' was not read"},
        {"Include x.conf", "!no NodeName line defines any node; line 1: the Include"},
        {"", "!no NodeName"},
        {"\nNodeName=a1\n  CPUs=4", "!line 3: CPUs is on a line that doesn't start with"},
        {"NodeName=a1 \\\nNodeName=a2", "!line 1: NodeName is given twice"},
        {"NodeName=a[1-2]\nNodeName=a2", "!line 2: the node 'a2' is defined twice"},
        {"NodeName=a1 CPUs=many", "!line 1: CPUs: 'many' is not a whole number"},
        {"NodeName=a1 Gres=gpu:x:y", "!line 1: Gres: 'y'"},
        {"NodeName=a1 CPUs=2 CoreSpecCount=2", "!line 1: what is set aside"},
        {"NodeName=a[1-9999999]", "limit of 1000000"},
        {"NodeName=g1 Name=gpu File=/dev/nvidia0", "!line 1: Name belongs in a gres.conf"},
        {"AutoDetect=nvml", "!line 1: AutoDetect belongs in a gres.conf"},
        {"$ scontrol show node\nNodeName=a1 CoresPerSocket=4\n CPUAlloc=0 CPUTot=32\n "
         "Gres=gpu:2(S:0)\n"
         " OS=Linux #1 SMP\n RealMemory=9 Sockets=4 Boards=2\n State=MIXED+DRAIN ThreadsPerCore=2\n"
         " Reason=lost Sockets=1 [root]\n\nNodeName=b1 CPUTot=2 Gres=(null) RealMemory=1 "
         "State=DOWN*",
         "a 16c 9M 2g a1\nb 2c 0M 0g b1\ndrain a1\ndown b1\n$"},
        {"NodeName=a1 CPUTot=2\nNodeName=a2", "!line 2: 'a2' has no CPUTot"},
        {"NodeName a1", "!line 1: 'NodeName a1' is not a setting"},
    };
    check_rows(describe_conf, rows, G_N_ELEMENTS(rows));
}

static void append_entry(GString *out, const struct entry *entry, GTimeZone *zone)
{
    g_string_append_printf(
        out, "%s/%s %s to %s", entry->is_outage ? "outage" : entry_project(entry), entry->name,
        instant_local(entry->start, zone).text, instant_local(entry->end, zone).text);
    if (entry->rule)
        g_string_append_printf(out, " %s", entry->rule);
    if (entry->task.cores)
        append_shape(out, entry->task);
    for (int list = 0; list < ACCESS_LISTS; list++)
        for (guint i = 0; i < entry->access[list]->len; i++)
            g_string_append_printf(out, " %c:%s", "uga"[list],
                                   (char *)entry -> access[list] -> pdata[i]);
    int cores = GPOINTER_TO_INT(g_hash_table_lookup(entry->cores_on, "n1"));
    if (cores)
        g_string_append_printf(out, " n1:%d", cores);
    g_string_append(out, entry->flexible ? " flexible\n" : "\n");
}

static bool describe_entries(const char *text, struct reading *reading, GString *out,
                             struct failure *failure)
{
    g_autoptr(GTimeZone) zone = zone_load("America/Denver", failure);
    g_autoptr(GPtrArray) entries =
        g_ascii_strncasecmp(text, "SR", 2) == 0
            ? maui_read(text, MARCH_15_NOON_IN_DENVER, zone, reading, failure)
            : scontrol_read(text, zone, reading, failure);
    for (guint i = 0; entries && i < entries->len; i++)
        append_entry(out, entries->pdata[i], zone);
    return entries != NULL;
}

TEST(scontrol)
{
    static const char *const rows[][2] = {
        {TWO_HOURS "Flags= Users=a,-b\n Groups=(null) Watts=n/a State=ACTIVE TRES=cpu=4",
         "r/r 2027-04-01 09:00 to 2027-04-01 11:00 u:a u:-b\n$"},
        {"ReservationName=bug #7 fix StartTime=1806591600 Duration=90 Nodes=n1 Accounts=-x,y",
         "y/bug #7 fix 2027-04-01 09:00 to 2027-04-01 10:30 a:-x a:y\n$"},
        {RECORD "EndTime=2027-04-01T08:59:00 Duration=4294967295 Nodes=n1", "to never\n$"},
        {RECORD "Duration=365-00:00:00 Nodes=n1", "line 1: 365 days"},
        {TWO_HOURS "Flags=WEEKDAY,SPEC_NODES", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR\n$"},
        {TWO_HOURS "Flags=WEEKEND", "a day that WEEKEND skips"},
        {TWO_HOURS "Flags=HOURLY", "to never\nline 1: HOURLY leaves no gap"},
        {TWO_HOURS "Flags=MAINT", "outage/r"},
        {TWO_HOURS "Flags=MAINT,DAILY", "FREQ=DAILY\nline 1: MAINT makes it an outage"},
        {TWO_HOURS "Flags=REPLACE", " flexible\n"},
        {TWO_HOURS "\nFlags=PURGE_COMP=00:05:00", "line 2: the flag 'PURGE_COMP=00:05:00' has no"},
        {TWO_HOURS "Flags=TIME_FLOAT", "line 1: 'r' is left out"},
        {TWO_HOURS "\n NodeName=n1 CoreIDs=0-2,8 TRES=cpu=8,gres/gpu=1", " n1:4\n"},
        {TWO_HOURS "TRES=cpu=8,gres/nic=1", "the TRES 'gres/nic=1' has no"},
        {TWO_HOURS "Users=a\n Comment=had Nodes=n2 Users=b", "11:00 u:a\n"},
        {TWO_HOURS "Comment=\"x=1\" Users=a", "11:00 u:a\n"},
        {TWO_HOURS "\nLicenses=matlab:2", "line 2: Licenses has no counterpart"},
        {TWO_HOURS "Users=-a Accounts=b", "u:-a a:b\n$"},
        {TWO_HOURS "Users=a Accounts=b",
         "b/r 2027-04-01 09:00 to 2027-04-01 11:00 u:a\nline 1: Slurm wants"},
        {RECORD "Duration=5 Nodes= NodeCnt=0", "line 1: 'r' is left out: it has no nodes"},
        {TWO_HOURS "Users=a\n" TWO_HOURS "Users=b", "u:b\nline 1: 'r' is listed again"},
        {"$ scontrol show res ReservationName=r\n* " TWO_HOURS, "11:00\nline 1: text that is not"},
        {"No reservations in the system\n", "$"},
        {"", "!there is no ReservationName"},
        {"ReservationName=r StartTime=Tomorr 09:00 Duration=5", "SLURM_TIME_FORMAT"},
        {"ReservationName=r StartTime=6 Jun 2028 Duration=5", "SLURM_TIME_FORMAT"},
        {RECORD "\nEndTime=2027-02-30T09:00:00", "!line 2: EndTime: "},
        {RECORD "EndTime=2027-04-01T09:00:00", "!line 1: 'r' doesn't end after"},
        {RECORD "Duration=5", "!line 1: 'r' has no Nodes"},
        {RECORD, "!line 1: 'r' has no EndTime"},
        {TWO_HOURS "\nNodes=n2", "!line 2: Nodes is given twice"},
        {TWO_HOURS "NodeName=n1 CoreIDs=3-1", "!line 1: CoreIDs: '3-1'"},
        {"Nodes=n1", "!line 1: 'Nodes' comes before any"},
    };
    check_rows(describe_entries, rows, G_N_ELEMENTS(rows));
}

TEST(maui)
{
    static const char *const rows[][2] = {
        {SR "PERIOD=INFINITY FLAGS=SPACEFLEX", "s/s 2027-03-15 12:00 to never u:u flexible\n$"},
        {SR, "to never u:u\n$"},
        {SR "\nsrcfg[s] starttime=9:00:00 DAYS=Mon,Fri USERLIST=v|w # x",
         "2027-03-12 09:00 to 2027-03-13 00:00 FREQ=WEEKLY;BYDAY=MO,FR u:u u:v u:w\n$"},
        {SR "STARTTIME=2:30:00 ENDTIME=4:00:00", "2027-03-13 02:30 to 2027-03-13 04:00 FREQ=DAILY"},
        {SR "PERIOD=WEEK STARTTIME=1:08:00:00 ENDTIME=5:17:00:00",
         "2027-03-15 08:00 to 2027-03-19 17:00 FREQ=WEEKLY u:u\n$"},
        {SR "PERIOD=WEEK WSTARTTIME=6:00:00:00 DAYS=MON", "DAYS means nothing with PERIOD=WEEK"},
        {SR "STARTTIME=8:00 ENDTIME=1:00:00", "2027-03-14 00:08 to"},
        {SR "STARTTIME=8:00", "line 1: STARTTIME: '8:00' is 8m past midnight"},
        {SR "DAYS=MON-FRI", "BYDAY=MO,FR u:u\nline 1: DAYS: 'MON-FRI' is only the days"},
        {SR "DAYS=MON,TEU", "'TEU' is not a day"},
        {SR "PERIOD=INFINITE", "counts as DAY"},
        {SR "STARTTIME=20:00:00 ENDTIME=6:00:00", "line 1: 's' is left out: it doesn't end"},
        {SR "ROLLBACKOFFSET=1:00:00", "'s' is left out: with ROLLBACKOFFSET"},
        {SR "HOSTLIST=CLASS:batch", "'s' is left out: its HOSTLIST"},
        {"SRCFG[s] USERLIST=u", "neither a TASKCOUNT nor a HOSTLIST"},
        {SR "RESOURCES=PROCS=2;MEM:512,DISK:9", " 2c 512M 0g u:u\nline 1: the resource 'DISK:9'"},
        {SR "ACCOUNTLIST=!x,y-,z*", "y/s 2027-03-15 12:00 to never u:u a:-x a:y a:z\n"},
        {SR "GROUPLIST=g h", "g:g\nline 1: 'h' is left out"},
        {SR "GRUOPLIST=g", "did you mean 'GROUPLIST'?"},
        {SR "\nSRCFG[s] TASKCOUNT=2", "line 1: TASKCOUNT is given again"},
        {"SRCFG[s] TASKCOUNT=1 USERLIST=ALL,v,!w", "never u:-w\n$"},
        {"SRTASKCOUNT[3] 2\nSRDAYS[3] SAT SUN\nSRNAME[3]\tw\nSRUSERLIST[3] a b",
         "w/w 2027-03-14 00:00 to 2027-03-15 00:00 FREQ=WEEKLY;BYDAY=SU,SA u:a u:b\n$"},
        {SR "\n#INCLUDE more.cfg\nLOGLEVEL 3", "line 2: Moab's #INCLUDE"},
        {SR "STARTTIME=9am", "!line 1: STARTTIME: '9am'"},
        {SR "DAYS=weekdays", "!line 1: DAYS: "},
        {SR "RESOURCES=PROCS:0", "!line 1: RESOURCES: '0'"},
        {"SRCFG[s TASKCOUNT=1", "!line 1: 'SRCFG[s TASKCOUNT=1' needs a name"},
    };
    check_rows(describe_entries, rows, G_N_ELEMENTS(rows));
}

static bool describe_hosts(const char *text, struct reading *reading, GString *out,
                           struct failure *failure)
{
    struct entry entry = {.hosts = text, .hosts_origin = {.line = 1}};
    g_autoptr(GPtrArray) names =
        hostlist_expand("n[0-13],aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa9", failure);
    g_autoptr(GPtrArray) chosen = maui_hosts_select(&entry, names, reading, failure);
    if (chosen)
        append_nodes(out, chosen);
    return chosen != NULL;
}

TEST(maui_hostlists)
{
    static const char *const rows[][2] = {
        {"N5,n[2-3]$ n1{2}", " n[2-3,5,11]\n$"},
        {"R:n[1,10-11]", " n[1,10-11]\n$"},
        {"n1", " n[1,10-13]\nline 1: HOSTLIST: 'n1' looks like one name"},
        {"^n[0-13]", " n[0-1,3,10-13]\nline 1: HOSTLIST: '^n[0-13]' looks like a range"},
        {"n[0-2]", " n[0-2,10-13]\nline 1: HOSTLIST: 'n[0-2]' has no '$'"},
        {"n[08-12]", "!HOSTLIST: 'n[08-12]' is not a regular expression; for a range"},
        {"n1,m1", "!HOSTLIST: 'm1' matches no node"},
        {"R:n[13-14]", "!HOSTLIST: the node 'n14' is in no pool"},
        {"(a+)+$", "takes too long"},
    };
    check_rows(describe_hosts, rows, G_N_ELEMENTS(rows));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurm_conf),
        cmocka_unit_test(scontrol),
        cmocka_unit_test(maui),
        cmocka_unit_test(maui_hostlists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
