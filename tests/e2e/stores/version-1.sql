-- A dump of a store with schema 1, with the environments and limits cut down.
-- Job 1 had failed, job 2 was running and job 3 was queued.
BEGIN TRANSACTION;
CREATE TABLE jobs (  id INTEGER PRIMARY KEY AUTOINCREMENT, uid INTEGER NOT NULL, name TEXT NOT NULL,  request TEXT NOT NULL, state TEXT NOT NULL, reason TEXT, exit_code INTEGER,  submitted_at REAL NOT NULL, started_at REAL, ended_at REAL,  grants TEXT NOT NULL, boot_id TEXT, uuid TEXT, port INTEGER NOT NULL,  gpu_time_s REAL NOT NULL, peak_bytes INTEGER NOT NULL, warnings TEXT NOT NULL);
INSERT INTO "jobs" VALUES(1,0,'failed','{"n_gpus":1,"gpu_types":"","min_gpu_mem_bytes":0,"gpu_mem_bytes":1073741824,"gpu_mem_fraction":0.0,"weight":1.0,"gpu_limit":0.0,"time_limit_s":0.0}','failed','exited with status 3',3,1.79818433903247499464e+09,1.79818433903256702423e+09,1.79818433904351592063e+09,'[{"uuid":"GPU-07a78be5-20b6-fc01-2807-6fd954776ce1","index":0,"cap_bytes":1073741824}]','an earlier boot','e675e7d6-690f-4661-96c4-ff7979887f12',25352,0.0,0,'[null,null,null,null,null,null]');
INSERT INTO "jobs" VALUES(2,0,'running','{"n_gpus":1,"gpu_types":"","min_gpu_mem_bytes":0,"gpu_mem_bytes":0,"gpu_mem_fraction":0.0,"weight":1.0,"gpu_limit":0.0,"time_limit_s":0.0}','running',NULL,NULL,1.79818433905354404449e+09,1.79818433905360198022e+09,NULL,'[{"uuid":"GPU-07a78be5-20b6-fc01-2807-6fd954776ce1","index":0,"cap_bytes":0}]','an earlier boot','f0c3b581-aa99-4ed6-8eb8-b04fa6f1b0c2',26988,0.0,0,'[null,null,null,null,null,null]');
INSERT INTO "jobs" VALUES(3,0,'queued','{"n_gpus":1,"gpu_types":"","min_gpu_mem_bytes":0,"gpu_mem_bytes":2147483648,"gpu_mem_fraction":0.0,"weight":3.0,"gpu_limit":0.0,"time_limit_s":600.0}','pending',NULL,NULL,1.79818433906637597085e+09,NULL,NULL,'[]',NULL,NULL,0,0.0,0,'[null,null,null,null,null,null]');
CREATE TABLE launches (job_id INTEGER PRIMARY KEY REFERENCES jobs, launch TEXT NOT NULL);
INSERT INTO "launches" VALUES(1,'{"program":{"argv":["/bin/sh","-c","exit 3"],"env":["PATH=/usr/bin:/bin"],"cwd":"/","umask":18,"stdout":null,"stderr":null,"split_logs":true},"gid":0,"groups":[],"limits":[]}');
INSERT INTO "launches" VALUES(2,'{"program":{"argv":["sleep","2"],"env":["PATH=/usr/bin:/bin"],"cwd":"/","umask":18,"stdout":null,"stderr":null,"split_logs":false},"gid":0,"groups":[],"limits":[]}');
INSERT INTO "launches" VALUES(3,'{"program":{"argv":["echo","from version 1"],"env":["PATH=/usr/bin:/bin"],"cwd":"/","umask":18,"stdout":null,"stderr":null,"split_logs":false},"gid":0,"groups":[],"limits":[]}');
CREATE INDEX live_jobs ON jobs (id) WHERE ended_at IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',3);
COMMIT;
PRAGMA user_version = 1;
