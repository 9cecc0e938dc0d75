openapi: 3.1.0
info:
  title: fairslice
  version: "1"
  description: >
    The daemon's API, on its Unix socket, which also tells it who calls. api.md explains the
    requests. Later releases may add keys to replies.
servers:
  - url: http://localhost
paths:
  /v1/jobs:
    post:
      operationId: submit
      summary: Queue a job
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listJobs
      summary: List jobs; see api.md#listing
      parameters:
        - {name: all, in: query, schema: {type: integer}}
        - {name: state, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: me, in: query, schema: {type: integer}}
        - {name: name, in: query, schema: {type: string}}
        - {name: array, in: query, schema: {type: integer}}
        - {name: brief, in: query, schema: {type: integer}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: showJob
      summary: Describe a job
      parameters:
        - {name: task, in: query, schema: {type: integer}}
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/watch:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: watchJob
      summary: Stream a job's changes, one on each line
      responses:
        2XX:
          description: Done.
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/why:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: explainJob
      summary: Say what a job waits for
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Why"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/wait:
    post:
      operationId: waitForJobs
      summary: Stream each job as it ends, one on each line
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Ids"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: cancelJob
      summary: Cancel a job
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/interrupt:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: interruptJob
      summary: Send a job SIGINT
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/hold:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: holdJob
      summary: Keep a job from starting
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/release:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: releaseJob
      summary: Let a held job start
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/suspend:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: suspendJob
      summary: Begin to suspend a job
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/resume:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: resumeJob
      summary: Begin to resume a job
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/end:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: endJob
      summary: End a guest
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/migrate:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: migrateJob
      summary: Begin to move a job to other GPUs
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Destination"}}}
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/update:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: updateJob
      summary: Change a job
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/rerun:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: rerunJob
      summary: Submit a job again
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
      responses:
        2XX: {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/enter:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: enterJob
      summary: Give the environment that puts a process inside a job
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Environment"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Environment"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/reservations:
    get:
      operationId: listReservations
      summary: List reservations
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Reservation"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: reserve
      summary: Book GPUs, or the machine
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewReservation"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reservation"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/reservations/cancel:
    post:
      operationId: cancelReservation
      summary: End a reservation
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Id"}}}
      responses:
        2XX:
          description: Those that are left.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Reservation"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/guests:
    get:
      operationId: listGuests
      summary: List the jobs that something else runs
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Guest"}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: admitGuest
      summary: Register a job that something else runs
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewGuest"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Guest"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/slurm:
    post:
      operationId: joinSlurmJob
      summary: Register the Slurm job of the caller
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SlurmStep"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Environment"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/clean:
    post:
      operationId: clean
      summary: Remove ended jobs and logs, a step at a time
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Cleaning"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Cleaned"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/usage:
    get:
      operationId: reportUsage
      summary: Report each user's usage
      parameters:
        - {name: since, in: query, schema: {type: integer}}
        - {name: until, in: query, schema: {type: integer}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Usage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/overview:
    get:
      operationId: showOverview
      summary: Give all that a live view shows
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: match, in: query, schema: {type: string}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Overview"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/timeline:
    get:
      operationId: showTimeline
      summary: Say where jobs have been, and how busy the GPUs were
      parameters:
        - {name: span_s, in: query, schema: {type: integer}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Timeline"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/gpus:
    get:
      operationId: listGpus
      summary: List the GPUs
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Gpu"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/daemon:
    get:
      operationId: showDaemon
      summary: Describe the daemon and the caller's account
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Daemon"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/doctor:
    get:
      operationId: examine
      summary: Say what works on this machine
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Checkup"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/doctor/reset:
    post:
      operationId: resetProbe
      summary: Forget what moves have shown, and probe again
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Checkup"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/drain:
    post:
      operationId: drainGpu
      summary: Stop new jobs on a GPU
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/GpuChoice"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Gpu"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/undrain:
    post:
      operationId: undrainGpu
      summary: Allow new jobs on a GPU
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/GpuChoice"}}}
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Gpu"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/reload:
    post:
      operationId: reload
      summary: Read the config file again
      responses:
        2XX:
          description: Done.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reloaded"}}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  responses:
    Job:
      description: The job.
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
    Error:
      description: See api.md#errors.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Text:
      description: A string, or in base64 one that is not UTF-8.
      oneOf:
        - {type: string}
        - {type: object, required: [base64], properties: {base64: {type: string}}}
    State:
      type: string
      enum: [pending, held, running, suspended, completed, failed, cancelled, timeout]
    Error:
      description: The cause and the remedy.
      type: object
      required: [error]
      properties:
        error: {type: string}
    Submission:
      description: See api.md#submitting.
      type: object
      required: [program]
      properties:
        program: {$ref: "#/components/schemas/Program"}
        name: {$ref: "#/components/schemas/Text"}
        request: {$ref: "#/components/schemas/Request"}
        hold: {type: boolean}
        array: {type: string}
        dependency: {type: string}
    Changes:
      description: See api.md#requests for what each request may change.
      type: object
      properties:
        program: {$ref: "#/components/schemas/Program"}
        name: {$ref: "#/components/schemas/Text"}
        request: {$ref: "#/components/schemas/Request"}
        hold: {type: boolean}
        array: {type: string}
        dependency: {type: string}
        array_limit: {type: integer}
    Program:
      description: A submission needs argv and cwd.
      type: object
      properties:
        argv: {type: array, items: {$ref: "#/components/schemas/Text"}}
        env: {type: array, items: {$ref: "#/components/schemas/Text"}}
        interpreter: {type: array, items: {$ref: "#/components/schemas/Text"}}
        cwd: {$ref: "#/components/schemas/Text"}
        stdout: {$ref: "#/components/schemas/Text"}
        stderr: {$ref: "#/components/schemas/Text"}
        script: {$ref: "#/components/schemas/Text"}
        on_end: {$ref: "#/components/schemas/Text"}
        umask: {type: integer}
        rows: {type: integer}
        columns: {type: integer}
        append: {type: boolean}
        split_logs: {type: boolean}
        container: {$ref: "#/components/schemas/Container"}
        input: {type: string}
    Container:
      type: object
      properties:
        image: {$ref: "#/components/schemas/Text"}
        runtime: {$ref: "#/components/schemas/Text"}
        kind: {type: string}
        args: {type: array, items: {$ref: "#/components/schemas/Text"}}
    Request:
      type: object
      properties:
        n_gpus: {type: integer}
        gpu_types: {type: string}
        min_gpu_mem_bytes: {type: integer}
        gpu_mem_bytes: {type: integer}
        gpu_mem_fraction: {type: number}
        gpu_mem_auto: {type: boolean}
        weight: {type: number}
        gpu_limit: {type: number}
        time_limit_s: {type: number}
        warning_signal: {type: integer}
        warning_lead_s: {type: number}
        n_cpus: {type: integer}
        host_mem_bytes: {type: integer}
        priority: {type: integer}
        retries: {type: integer}
        restartable: {type: boolean}
        no_move: {type: boolean}
        interactive: {type: boolean}
    Job:
      description: See usage.md#a-job. Lists leave out the keys from uid to stderr_path.
      type: object
      required: [id]
      properties:
        id: {type: integer}
        name: {type: string}
        user: {$ref: "#/components/schemas/Text"}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: [string, "null"]}
        exit_code: {type: [integer, "null"]}
        array_id: {type: [integer, "null"]}
        array_index: {type: [integer, "null"]}
        n_gpus: {type: integer}
        gpu_types: {type: [string, "null"]}
        min_gpu_mem_bytes: {type: [integer, "null"]}
        gpu_mem_bytes: {type: [integer, "null"]}
        gpu_mem_fraction: {type: [number, "null"]}
        gpu_mem_auto: {type: boolean}
        weight: {type: number}
        gpu_limit: {type: [number, "null"]}
        time_limit_s: {type: [number, "null"]}
        n_cpus: {type: [integer, "null"]}
        host_mem_bytes: {type: [integer, "null"]}
        priority: {type: integer}
        interactive: {type: boolean}
        gpus: {type: array, items: {type: integer}}
        gpu_mem_used_bytes: {type: [integer, "null"]}
        gpu_mem_peak_bytes: {type: [integer, "null"]}
        suggested_gpu_mem_bytes: {type: [integer, "null"]}
        gpu_time_s: {type: [number, "null"]}
        gpu_demand: {type: [number, "null"]}
        energy_j: {type: [number, "null"]}
        migrations: {type: integer}
        restarts: {type: integer}
        move: {oneOf: [{$ref: "#/components/schemas/CurrentMove"}, {type: "null"}]}
        submitted_at: {type: number}
        started_at: {type: [number, "null"]}
        ended_at: {type: [number, "null"]}
        run_time_s: {type: [number, "null"]}
        predicted_start_s: {type: [number, "null"]}
        progress: {type: [number, "null"]}
        progress_source: {type: [string, "null"]}
        prediction_basis: {type: [string, "null"]}
        predicted_remaining_s: {type: [number, "null"]}
        predicted_run_time_s: {type: [number, "null"]}
        prediction_error_s: {type: [number, "null"]}
        warnings: {type: array, items: {type: string}}
        uid: {type: integer}
        dependency: {type: [string, "null"]}
        array: {oneOf: [{$ref: "#/components/schemas/Array"}, {type: "null"}]}
        retries: {type: integer}
        restartable: {type: boolean}
        no_move: {type: boolean}
        warning_signal: {type: [integer, "null"]}
        warning_lead_s: {type: [number, "null"]}
        speeds: {type: [object, "null"]}
        moves: {type: array, items: {$ref: "#/components/schemas/Move"}}
        argv: {type: array, items: {$ref: "#/components/schemas/Text"}}
        cwd: {$ref: "#/components/schemas/Text"}
        on_end: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        container: {oneOf: [{$ref: "#/components/schemas/Container"}, {type: "null"}]}
        input: {type: [string, "null"]}
        console_path: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        stdout_path: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        stderr_path: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        n_waiting: {type: integer}
        n_folded: {type: integer}
        last_index: {type: integer}
    Array:
      type: object
      properties:
        indices: {type: string}
        n_tasks: {type: integer}
        limit: {type: [integer, "null"]}
        states: {$ref: "#/components/schemas/Counts"}
    Counts:
      description: Jobs by state.
      type: object
      properties:
        pending: {type: integer}
        held: {type: integer}
        running: {type: integer}
        suspended: {type: integer}
        completed: {type: integer}
        failed: {type: integer}
        cancelled: {type: integer}
        timeout: {type: integer}
    CurrentMove:
      type: object
      properties:
        number: {type: integer}
        way: {type: string}
        step: {type: string}
        cause: {type: string}
        reason: {type: string}
        trouble: {type: [string, "null"]}
    Move:
      description: See moving.md#history.
      type: object
      properties:
        number: {type: integer}
        way: {type: string}
        cause: {type: string}
        reason: {type: string}
        began_at: {type: number}
        cost_s: {type: number}
        from: {type: array, items: {type: integer}}
        to: {type: array, items: {type: integer}}
        bytes: {type: integer}
        failure: {type: [string, "null"]}
    Why:
      description: See scheduling.md#why.
      type: object
      properties:
        id: {type: integer}
        array_id: {type: [integer, "null"]}
        array_index: {type: [integer, "null"]}
        name: {type: string}
        user: {$ref: "#/components/schemas/Text"}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: [string, "null"]}
        gpus: {type: array, items: {type: integer}}
        exit_code: {type: [integer, "null"]}
        ended_at: {type: [number, "null"]}
        run_time_s: {type: [number, "null"]}
        waited_s: {type: [number, "null"]}
        predicted_remaining_s: {type: [number, "null"]}
        predicted_start_s: {type: [number, "null"]}
        is_eligible: {type: boolean}
        reserved_gpus: {type: [array, "null"], items: {type: integer}}
        ahead: {type: array, items: {type: object}}
        in_the_way: {type: array, items: {type: object}}
        n_ahead: {type: integer}
        n_own_ahead: {type: integer}
        n_in_the_way: {type: integer}
        has_more_ahead: {type: boolean}
        sooner: {type: array, items: {$ref: "#/components/schemas/Advice"}}
        ways: {type: [object, "null"]}
    Advice:
      type: object
      properties:
        options: {type: string}
        predicted_start_s: {type: [number, "null"]}
    Gpu:
      description: See usage.md#a-gpu.
      type: object
      properties:
        index: {type: integer}
        uuid: {type: string}
        type: {type: string}
        name: {type: string}
        mem_total_bytes: {type: integer}
        mem_usable_bytes: {type: integer}
        mem_used_bytes: {type: integer}
        mem_foreign_bytes: {type: integer}
        mem_reserved_bytes: {type: integer}
        jobs: {type: array, items: {type: integer}}
        slices: {type: array, items: {$ref: "#/components/schemas/Slice"}}
        processes: {type: array, items: {$ref: "#/components/schemas/Process"}}
        utilisation: {type: [number, "null"]}
        load: {type: [number, "null"]}
        overloaded_s: {type: [number, "null"]}
        power_w: {type: [number, "null"]}
        energy_j: {type: [number, "null"]}
        problem: {type: [string, "null"]}
        drained: {oneOf: [{$ref: "#/components/schemas/Drain"}, {type: "null"}]}
        links: {type: array, items: {type: integer}}
        note: {type: [string, "null"]}
    Slice:
      type: object
      properties:
        job: {type: integer}
        label: {type: string}
        name: {type: string}
        user: {$ref: "#/components/schemas/Text"}
        mem_reserved_bytes: {type: integer}
        mem_used_bytes: {type: integer}
        busy: {type: [number, "null"]}
    Process:
      type: object
      properties:
        pid: {type: integer}
        name: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        user: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        mem_bytes: {type: [integer, "null"]}
        job: {type: [integer, "null"]}
        stray: {type: boolean}
        escaped: {type: boolean}
    Drain:
      type: object
      properties:
        reason: {type: [string, "null"]}
        since: {type: number}
        by: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
    GpuChoice:
      description: An index or UUID, and for draining a reason.
      type: object
      required: [gpu]
      properties:
        gpu: {type: string}
        reason: {type: string}
    Destination:
      description: Indices or UUIDs, separated by commas.
      type: object
      required: [to]
      properties:
        to: {type: string}
    Ids:
      type: object
      required: [ids]
      properties:
        ids: {type: array, items: {type: integer}}
    Id:
      type: object
      required: [id]
      properties:
        id: {type: integer}
    Environment:
      type: object
      properties:
        env: {type: [array, "null"], items: {$ref: "#/components/schemas/Text"}}
        job: {$ref: "#/components/schemas/Job"}
    SlurmStep:
      type: object
      required: [job]
      properties:
        job: {type: integer}
        env: {type: array, items: {$ref: "#/components/schemas/Text"}}
    NewGuest:
      type: object
      required: [key, gpus]
      properties:
        key: {type: string}
        name: {type: string}
        gpus: {type: array, items: {type: string}}
        request: {$ref: "#/components/schemas/Request"}
        uid: {type: integer}
        page: {type: string}
    Guest:
      type: object
      properties:
        id: {type: integer}
        key: {type: string}
        is_ready: {type: boolean}
    NewReservation:
      type: object
      required: [duration_s]
      properties:
        duration_s: {type: number}
        starts_at: {type: number}
        maintenance: {type: boolean}
        user: {type: string}
        n_gpus: {type: integer}
        gpu_types: {type: string}
        gpus: {type: array, items: {type: string}}
        reason: {type: string}
    Reservation:
      type: object
      properties:
        id: {type: integer}
        maintenance: {type: boolean}
        user: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        gpus: {type: array, items: {type: integer}}
        starts_at: {type: number}
        ends_at: {type: number}
        reason: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        by: {$ref: "#/components/schemas/Text"}
        in_the_way: {type: array, items: {type: integer}}
    Cleaning:
      type: object
      properties:
        older_than_s: {type: number}
        logs_only: {type: boolean}
        all_users: {type: boolean}
        below_id: {type: integer}
    Cleaned:
      type: object
      properties:
        jobs: {type: integer}
        logs: {type: integer}
        below_id: {type: integer}
    Reloaded:
      type: object
      properties:
        path: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: "null"}]}
        notes: {type: array, items: {type: string}}
    Daemon:
      type: object
      properties:
        version: {type: string}
        pid: {type: integer}
        user: {$ref: "#/components/schemas/Text"}
        state_dir: {$ref: "#/components/schemas/Text"}
        note: {type: [string, "null"]}
        driver_problem: {type: [string, "null"]}
        account: {$ref: "#/components/schemas/Account"}
    Account:
      type: object
      properties:
        admin: {type: boolean}
        weight: {type: number}
        max_gpus: {type: [number, "null"]}
        max_running: {type: [integer, "null"]}
        max_queued: {type: [integer, "null"]}
        max_connections: {type: [integer, "null"]}
    Checkup:
      type: object
      properties:
        is_probing: {type: boolean}
        version: {type: string}
        interposer: {$ref: "#/components/schemas/Text"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      properties:
        check: {type: string}
        status: {type: string}
        finding: {type: string}
        remedy: {type: [string, "null"]}
    Usage:
      description: See scheduling.md#usage.
      type: object
      properties:
        since: {type: number}
        until: {type: number}
        half_life_s: {type: number}
        users: {type: array, items: {$ref: "#/components/schemas/UserUsage"}}
        shares: {type: [object, "null"]}
    UserUsage:
      type: object
      properties:
        user: {$ref: "#/components/schemas/Text"}
        charged_gpu_s: {type: number}
        share: {type: number}
        busy_gpu_s: {type: number}
        reserved_gpu_s: {type: number}
        jobs_started: {type: integer}
        mean_wait_s: {type: [number, "null"]}
        longest_wait_s: {type: [number, "null"]}
        weight: {type: [number, "null"]}
        recent_gpu_s: {type: [number, "null"]}
        energy_j: {type: [number, "null"]}
    Overview:
      description: See api.md#overview-and-timeline.
      type: object
      properties:
        now: {type: number}
        daemon: {$ref: "#/components/schemas/Health"}
        gpus: {type: array, items: {$ref: "#/components/schemas/Gpu"}}
        users: {type: array, items: {$ref: "#/components/schemas/User"}}
        totals: {$ref: "#/components/schemas/Totals"}
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        is_cut: {type: boolean}
    Health:
      type: object
      properties:
        version: {type: string}
        host: {$ref: "#/components/schemas/Text"}
        caller: {$ref: "#/components/schemas/Text"}
        started_at: {type: number}
        note: {type: [string, "null"]}
        driver_problem: {type: [string, "null"]}
        hindrance: {type: [string, "null"]}
    User:
      type: object
      properties:
        user: {$ref: "#/components/schemas/Text"}
        weight: {type: number}
        recent_gpu_s: {type: number}
        jobs: {$ref: "#/components/schemas/Counts"}
        owed: {$ref: "#/components/schemas/Share"}
        received: {$ref: "#/components/schemas/Share"}
        longest_wait_s: {type: [number, "null"]}
    Share:
      description: See watching.md#owed-and-received.
      type: object
      properties:
        gpus: {type: number}
        gpu_s: {type: number}
        recent_gpu_s: {type: number}
    Totals:
      description: Since the daemon started.
      type: object
      properties:
        started: {type: integer}
        wait_s: {type: number}
        waits: {type: array, items: {$ref: "#/components/schemas/Waits"}}
        ended: {$ref: "#/components/schemas/Counts"}
        moves: {$ref: "#/components/schemas/MovesByWay"}
    Waits:
      type: object
      properties:
        within_s: {type: number}
        jobs: {type: integer}
    MovesByWay:
      type: object
      properties:
        suspend: {$ref: "#/components/schemas/Outcomes"}
        resume: {$ref: "#/components/schemas/Outcomes"}
        migrate: {$ref: "#/components/schemas/Outcomes"}
        restart: {$ref: "#/components/schemas/Outcomes"}
    Outcomes:
      type: object
      properties:
        done: {type: integer}
        failed: {type: integer}
    Timeline:
      description: See api.md#overview-and-timeline.
      type: object
      properties:
        now: {type: number}
        span_s: {type: number}
        n_stays: {type: integer}
        stays: {type: array, items: {$ref: "#/components/schemas/Stay"}}
        step_s: {type: number}
        busy_from: {type: number}
        busy_percent: {type: array, items: {type: array, items: {type: [integer, "null"]}}}
    Stay:
      type: object
      properties:
        job: {type: integer}
        label: {type: string}
        name: {type: string}
        user: {$ref: "#/components/schemas/Text"}
        suspended: {type: boolean}
        gpu_mem_bytes: {type: [integer, "null"]}
        from: {type: number}
        until: {type: [number, "null"]}
        end: {type: [string, "null"]}
        gpus: {type: array, items: {type: integer}}
