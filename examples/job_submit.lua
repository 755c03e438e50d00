-- Ties earmark's reservations to their QoS. Put this beside slurm.conf, and set
-- JobSubmitPlugins=lua. It needs no editing: the name of a tied reservation ends in "@QOS".
--
-- Where that is "@prio-reserved", users ask for --qos=prio, and their jobs get prio-reserved. So
-- the limit on prio counts only what an owner runs outside its reservations.

local INSIDE = "-reserved"

-- The follower runs as root, or as the user that slurmctld does.
local function own_uid()
    local status = assert(io.open("/proc/self/status"))
    local uid = tonumber(status:read("*a"):match("\nUid:%s+(%d+)"))
    status:close()
    return uid
end

local SLURM_UID = own_uid()

local function is_earmarks(name)
    return name ~= nil and name:match("^em%x%x%x%x%x%.") ~= nil
end

local function refuse(...)
    slurm.log_user(...)
    return slurm.ERROR
end

-- A site's own QoS may have such a name too. Slurm doesn't show a script who made a QoS, so the
-- follower keeps a reservation for each of its own, such as "em4f2a1.~qos@prio-reserved".
local function is_for_inside(qos)
    if qos:sub(-#INSIDE) == INSIDE then
        for name in pairs(slurm.reservations) do
            if is_earmarks(name) and name:match("~qos@(.+)$") == qos then
                return true
            end
        end
    end
    return false
end

local function outside_qos(qos)
    return is_for_inside(qos) and qos:sub(1, -#INSIDE - 1) or qos
end

-- Checks the QoS that the job would have in these reservations, and gives it the one for inside.
local function tie(job, reservations, qos)
    local tied, untied
    qos = (qos or ""):lower()
    for name in (reservations or ""):gmatch("[^,]+") do
        local needed = is_earmarks(name) and name:match("@(.+)$")
        if not needed then
            untied = name
        elseif needed ~= qos and needed ~= qos .. INSIDE then
            return refuse("the reservation %s needs --qos=%s", name, outside_qos(needed))
        else
            tied = needed
        end
    end
    -- From 24.11, a job can list several.
    for each in qos:gmatch("[^,]+") do
        if each ~= tied and is_for_inside(each) then
            return refuse("%s is only for its reservations; use --qos=%s", each, outside_qos(each))
        end
    end
    if tied and untied and is_for_inside(tied) then
        return refuse("the reservation %s can't be listed with one that is tied to a QoS", untied)
    end
    if tied and tied ~= qos then
        job.qos = tied
    end
    return slurm.SUCCESS
end

function slurm_job_submit(job)
    return tie(job, job.reservation, job.qos or job.default_qos)
end

function slurm_job_modify(job, record, _, uid)
    if uid == 0 or uid == SLURM_UID or not (job.reservation or job.qos) then
        return slurm.SUCCESS
    end
    -- Slurm only relabels a job that has started, which would then outlive its reservation.
    local has_started = record.job_state % 256 ~= 0
    if has_started and (is_earmarks(record.resv_name) or is_earmarks(job.reservation)) then
        return refuse("a job that has started keeps its reservation and QoS")
    end
    local qos = job.qos or record.qos
    if not job.qos and qos and is_for_inside(qos) then
        qos = outside_qos(qos)
        job.qos = qos
    end
    return tie(job, job.reservation or record.resv_name, qos)
end
