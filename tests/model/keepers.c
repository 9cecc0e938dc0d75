#include "keepers.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/queue/job_files.h"
#include "programs.h"
#include "tickets.h"
#include "util/fd.h"

/* What this life has open of each program's files. */
typedef struct {
    int commands, record;
    Page *page;
} Files;

static Files all_files[MAX_PROGRAMS];

static Files *files_of(const Program *program)
{
    return &all_files[program - world->programs];
}

Page *program_page(const Program *program)
{
    return files_of(program)->page;
}

Program *program_of_job(int64_t job)
{
    FOR_EACH_PROGRAM(program)
    {
        if (program->job == job)
            return program;
    }
    return NULL;
}

Program *program_of_pid(pid_t pid)
{
    FOR_EACH_PROGRAM(program)
    {
        if (program->pid == pid && pid != 0)
            return program;
    }
    return NULL;
}

static int open_file(const Program *program, JobFile file, ino_t *inode)
{
    g_autofree char *path = job_file_path(world_daemon->config, program->job, file);
    int fd = open(path, O_RDWR | O_NONBLOCK);
    struct stat status;

    require(fd >= 0 && fstat(fd, &status) == 0 && (!*inode || *inode == status.st_ino),
            "job %ld lives, and its %s was removed", program->job, path);
    *inode = status.st_ino;
    return fd;
}

static void attach(Program *program)
{
    Files *files = files_of(program);

    *files = (Files){
        .commands = program->has_keeper ? open_file(program, JOB_FILE_COMMANDS, &(ino_t){0}) : -1,
        .record = open_file(program, JOB_FILE_RECORD, &program->record_inode),
    };
    if (world->tickets[program->job].order.n_gpus > 0) {
        auto_fd int fd = open_file(program, JOB_FILE_PAGE, &program->page_inode);

        files->page = mmap(NULL, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    }
}

void keepers_attach(void)
{
    FOR_EACH_PROGRAM(program)
    attach(program);
}

static void forget(Program *program)
{
    Files *files = files_of(program);

    fd_close(&files->commands);
    fd_close(&files->record);
    if (files->page)
        munmap(files->page, sizeof(Page));
    program->job = 0;
}

static void write_record(const Program *program, const KeeperRecord *record, size_t length)
{
    require(pwrite(files_of(program)->record, record, length, 0) > 0, "cannot write a record");
}

static void save_record(const Program *program)
{
    write_record(program, &program->record, offsetof(KeeperRecord, is_unwanted));
}

void keepers_note_flush(int fd)
{
    struct stat status;

    if (!world || fstat(fd, &status) < 0)
        return;
    FOR_EACH_PROGRAM(program)
    {
        if (program->record_inode == status.st_ino)
            require(pread(files_of(program)->record, &program->flushed, sizeof(KeeperRecord), 0) >
                        0,
                    "cannot read a record");
    }
}

pid_t keeper_spawn(int64_t job, const int *fds)
{
    Program *program = world->programs;
    KeeperPlan plan;
    KeeperRecord record;

    ticket_note_spawn(job);
    while (program->job)
        require(++program < world->programs + MAX_PROGRAMS, "the model has no room for a keeper");
    require(pread(fds[0], &plan, sizeof plan, 0) > 0 &&
                pread(fds[2], &record, sizeof record, 0) > 0,
            "a keeper cannot read its files");
    *program = (Program){
        .job = job,
        .keeper = new_pid(),
        .has_keeper = true,
        .record = record,
        .flushed = record,
        .begins_at = now_s() + (chance(0.1) ? between(0, 2) : 0),
        .dies_at = NEVER_S,
        .restart_at = NEVER_S,
        .limit_s = (double)plan.time_limit_ns / NS_PER_S,
        .grace_s = (double)plan.grace_ns / NS_PER_S,
        .cuda = PROCESS_NO_CUDA,
    };
    attach(program);
    program_prepare(program);
    return program->keeper;
}

void program_die(Program *program, int status, double delay_s)
{
    if (now_s() + delay_s < program->dies_at) {
        program->dies_at = now_s() + delay_s;
        program->dying_status = status;
    }
}

static void terminate(Program *program)
{
    if (!world->tickets[program->job].order.ignores_term)
        program_die(program, SIGTERM, between(0, 2));
}

static void stop(Program *program, KeeperCause cause, double grace_s)
{
    if (program->is_stopping)
        return;
    program->is_stopping = true;
    program->record.cause = cause;
    save_record(program);
    terminate(program);
    program_die(program, SIGKILL, grace_s);
}

static void obey(Program *program, const KeeperCommand *command)
{
    switch (command->verb) {
    case KEEPER_CANCEL:
        stop(program, KEEPER_CAUSE_CANCELLED, program->grace_s);
        break;
    case KEEPER_SET_TIME_LIMIT:
        program->limit_s = (double)command->time_limit_ns / NS_PER_S;
        break;
    case KEEPER_PAUSE:
    case KEEPER_GO_ON:
        program->is_paused = command->verb == KEEPER_PAUSE;
        break;
    case KEEPER_RESTART:
        require(world->tickets[program->job].order.is_restartable,
                "job %ld is restarted, and is not restartable", program->job);
        if (program->restart_at == NEVER_S && !program->is_stopping) {
            program->restart_at = now_s() + (double)command->grace_ns / NS_PER_S;
            terminate(program);
        }
        break;
    case KEEPER_KILL_HARMED:
        require(program->cuda == PROCESS_BROKEN, "job %ld is killed as harmed, and is not",
                program->job);
        stop(program, KEEPER_CAUSE_HARMED, 0);
        program_die(program, SIGKILL, 0);
        break;
    default:
        broken("the keeper of job %ld got the command %u", program->job, command->verb);
    }
}

static void begin(Program *program)
{
    program->pid = program->record.program_pid = new_pid();
    program->record.program_start_ticks = (uint64_t)program->pid;
    program->record.keeper_pid = program->keeper;
    program->record.phase = KEEPER_STARTED;
    save_record(program);
}

void keepers_obey(void)
{
    KeeperCommand command;

    FOR_EACH_PROGRAM(program)
    {
        while (program->has_keeper &&
               read(files_of(program)->commands, &command, sizeof command) == sizeof command) {
            if (!program->pid)
                begin(program);
            obey(program, &command);
        }
    }
}

static void end(Program *program)
{
    KeeperRecord *record = &program->record;

    if (program->has_keeper) {
        record->wait_status = program->dying_status;
        record->ended_at_us = g_get_real_time();
        record->ended_ns = world->now_ns;
        record->phase = KEEPER_ENDED;
        if (record->cause == KEEPER_CAUSE_NONE && program->restart_at != NEVER_S)
            record->cause = KEEPER_CAUSE_RESTART;
        save_record(program);
        ticket_note_end(program->job, record);
    }
    forget(program);
}

void keeper_kill(Program *program)
{
    keepers_obey();
    note("the keeper of job %ld is killed", program->job);
    world->counts.keeper_kills++;
    ticket_note_lost_keeper(program->job, program->pid != 0);
    program->has_keeper = false;
    fd_close(&files_of(program)->commands);
    if (!program->pid)
        forget(program);
}

void keepers_advance(double span_s)
{
    keepers_obey();
    programs_work(span_s);
    FOR_EACH_PROGRAM(program)
    {
        if (!program->pid && now_s() >= program->begins_at)
            begin(program);
        else if (program->pid && !program->is_paused)
            program->run_s += span_s;
        if (program->has_keeper && now_s() >= program->restart_at)
            stop(program, KEEPER_CAUSE_RESTART, 0);
        if (program->has_keeper && program->limit_s > 0 && program->run_s >= program->limit_s)
            stop(program, KEEPER_CAUSE_TIME_LIMIT, program->grace_s);
        if (now_s() >= program->dies_at)
            end(program);
    }
}

void keepers_lose_power(void)
{
    FOR_EACH_PROGRAM(program)
    {
        g_autofree char *page = job_file_path(world_daemon->config, program->job, JOB_FILE_PAGE);

        if (chance(0.5))
            write_record(program, &program->flushed, sizeof(KeeperRecord));
        unlink(page);
        forget(program);
    }
}
