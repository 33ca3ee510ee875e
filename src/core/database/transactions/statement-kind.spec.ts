import { kindOf, readingLatest } from './statement-kind.js';

describe('the kind of a statement', () => {
  it.each([
    ['SELECT `a`.`update` AS `a_id`, COUNT(1) FROM `a` WHERE (`a`.`id` IN (?))', 'write'],
    ['SELECT `a`.`id` AS `a_id`, COUNT(1) FROM `a` WHERE (`a`.`id` IN (?))', 'read'],
    ["(select 'drop; table' /* ; truncate */) -- ; commit", 'read'],
    ['SELECT 1 FOR UPDATE', 'write'],
    ['SELECT 1 LOCK IN SHARE MODE', 'write'],
    ['SELECT `shop`.`next_number`()', 'write'],
    ['WITH old AS (SELECT 1) DELETE FROM a', 'write'],
    ["INSERT INTO a VALUES ('it\\'s; DROP TABLE a', 'it''s; COMMIT');", 'write'],
    ['ROLLBACK WORK TO SAVEPOINT mine', 'write'],
    ["LOAD DATA LOCAL INFILE 'a' INTO TABLE a", 'write'],
    ['SET STATEMENT max_statement_time = 1 FOR UPDATE a SET b = 1', 'write'],
    ['SET @autocommit = 1, FOREIGN_KEY_CHECKS = 0', 'session'],
    ['create temporary table a (id int)', 'temporary'],
    ['DROP TEMPORARY TABLE IF EXISTS a', 'temporary'],
    ["PREPARE a FROM 'SELECT 1'", 'session'],
    ['PREPARE a FROM @text', 'session'],
    ['SELECT 1; CALL a()', 'routine'],
    ['EXECUTE a', 'routine'],
  ])('of %s is %s', (sql, kind) => {
    expect(kindOf(sql)).toBe(kind);
  });

  it.each([
    '\n\tTrUnCaTe`a`',
    'TRUNCATE/**/a',
    '/*!TRUNCATE a*/',
    '/*M!100100 TRUNCATE a */',
    '/*!99999 SELECT */ TRUNCATE a',
    'INSERT INTO a VALUES (1); TRUNCATE a',
    'SET STATEMENT lock_wait_timeout = 1 FOR ALTER TABLE a FORCE',
    "EXECUTE IMMEDIATE 'DROP TABLE a'",
    'CREATE INDEX b ON a (id)',
    'CREATE TABLE `temporary` (id INT)',
    'RENAME TABLE a TO b',
    'ANALYZE TABLE a',
    'OPTIMIZE TABLE a',
    'FLUSH TABLES',
    'UNLOCK TABLES',
    'GRANT ALL ON a TO b',
    "SET PASSWORD = 'a'",
    'SET names utf8, `autocommit` := ON',
    'SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE',
    'LOAD INDEX INTO CACHE a',
    'BEGIN',
    'START TRANSACTION READ ONLY',
    'ROLLBACK AND CHAIN',
    "XA START 'a'",
    'USE other',
  ])('is none for %j, which is refused', (sql) => {
    expect(() => kindOf(sql)).toThrow(/is refused inside Orloj's transaction/);
  });

  it('keeps the text of a refused statement out of the error', () => {
    expect(() => kindOf("CREATE USER a IDENTIFIED BY 'secret'")).toThrow(/^CREATE USER A IDENTIFIED BY '' is refused/);
  });
});

describe('a read that must see the latest rows', () => {
  it.each([
    ["SELECT ')' FROM a -- select (", "SELECT ')' FROM a! -- select ("],
    [
      'SELECT 1 WHERE EXISTS (SELECT COUNT(*) FROM `b`) LIMIT 1;',
      'SELECT 1 WHERE EXISTS (SELECT COUNT(*) FROM `b`!) LIMIT 1!;',
    ],
    ['(SELECT a FROM b) UNION (SELECT c FROM d FOR UPDATE)', '(SELECT a FROM b!) UNION (SELECT c FROM d FOR UPDATE)'],
    ['UPDATE a SET b = (SELECT 1)', 'UPDATE a SET b = (SELECT 1)'],
  ])('gets a lock for each SELECT of %s', (sql, expected) => {
    expect(readingLatest(sql).replaceAll(' LOCK IN SHARE MODE', '!')).toBe(expected);
  });

  it('is refused where a SELECT has no place for one', () => {
    expect(() => readingLatest('SELECT a FROM b UNION SELECT c FROM d')).toThrow(/in parentheses/);
  });
});
