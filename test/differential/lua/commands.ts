import type { Command } from '../harness/family.ts';

/** What a script may return or raise, and how it may use `redis`. The keys `text`, `hash`, `set` and `zset` exist. */
export const SCRIPTS = String.raw`
return
return 1,2
return {1.9,-1.9,2^53+2,1e300,0/0,-0,'a\0b',true,false,type,cjson.null,{},nil,5}
return {[1]=1,[3]=3,x=1}
return setmetatable({},{__index=function() return 'x' end})
return _G
return {ok='a\r\nb\0c'}
return {err='CODE a\nb'}
return {err=''}
return {1,{err='A b'},{ok=1},{err=1,2}}
return {{double=1.5},{double=1/0},{double='1'},{big_number='1\r2'},{map={a={1}}},{set={a=1}},{map=1}}
return {verbatim_string={format='markdown',string='a\0b'}}
return {verbatim_string={string='a'}}
redis.setresp(3) return {true,false}
return {redis.error_reply('foo'),redis.error_reply('-A b\r\n'),redis.error_reply('-foo'),redis.error_reply(''),redis.error_reply(1)}
return {redis.status_reply('a b'),redis.status_reply()}
error('x')
error('x',0)
error()
error(1.5)
error({err='CODE x'})
error(redis.error_reply('x'))
local x¶¶return x.y
local function f()¶redis.call('incr','text')¶end¶f()
loadstring('error("x")')()
return nothing
return _G[{}]
return os
x=1
redis.call=1
KEYS=1
local r={} for i,k in ipairs({1,1,2,1,2,2}) do r[i]=redis.call('echo',KEYS[k]) KEYS[1]='b' end return r
getmetatable(_G).__index=1
KEYS[1]='changed' table.insert(ARGV,'more') return {KEYS,ARGV,_G.KEYS,rawget(_G,'ARGV'),loadstring('return KEYS')()}
return {pcall(redis.call,'incr','text')}
return {pcall(error,{err='x'})}
return select('#',pcall(error,{}))
return {xpcall(function() redis.call('nope') end,function(e) return e.err end)}
return redis.call()
return redis.pcall()
return redis.pcall('get',{})
return redis.call('get',nil)
return redis.call('nope')
return redis.call('get')
return redis.pcall('multi')
return redis.pcall('eval','return 1',0)
return {redis.pcall('object'),redis.pcall('object','nope'),redis.pcall('object','encoding')}
local r={} for i,s in ipairs({'encoding','refcount','nope'}) do r[i]=redis.pcall('object',s,'text') end return r
local r={} for i,c in ipairs({'get','strlen','nope'}) do r[i]=redis.pcall(c,'text') end return r
return redis.pcall('incr','text')
return redis.pcall('lpush','text',1).err
local r={} for i,n in ipairs({0.1,-7,1e15,2^53+2,2^62,2^63,1e300,1/0,0/0,1e-7,1/3,-1/2^1074*0.1}) do r[i]=redis.call('echo',n) end return r
return {redis.call('echo',0.1),redis.call('echo',2^53),redis.call('echo',-0),redis.call('echo','')}
return {redis.call('get','none')==false,redis.call('set','a',1).ok,redis.call('mget','a','none','a'),redis.call('lrange','none',0,-1)}
return {redis.call('hgetall','hash'),redis.call('smembers','set'),redis.call('zrange','zset',0,-1,'withscores'),redis.call('zscore','zset','m')}
redis.setresp(3) return {redis.call('hgetall','hash'),redis.call('smembers','set'),redis.call('zrange','zset',0,-1,'withscores'),redis.call('zscore','zset','m')}
redis.setresp(3) return {redis.call('hgetall','hash').map.f,redis.call('smembers','set').set.m,redis.call('get','none')==nil,redis.call('hgetall','none')}
redis.setresp(3) return redis.call('mget','text','none','text')
redis.setresp(3) return redis.call('info','cluster').verbatim_string.format
return {redis.call('blpop','none',0),redis.call('incrby','big','9007199254740993')}
redis.call('select',1) return redis.call('exists','text')
local big=('\255x'):rep(700000) redis.call('mset','a',big,'b',big) return redis.call('get','b')==big
local t={} for i=1,7000 do t[i]=i end redis.call('rpush','list',unpack(t)) return #redis.call('lrange','list',0,-1)
return redis.call('publish','channel','x')
return {redis.sha1hex('\255'),redis.sha1hex(1),redis.sha1hex({})}
redis.sha1hex()
redis.setresp()
redis.setresp(4)
redis.set_repl()
redis.set_repl(9)
return {redis.set_repl(redis.REPL_ALL),redis.REPL_NONE,redis.REPL_AOF,redis.REPL_SLAVE,redis.REPL_REPLICA}
redis.log(1)
redis.log('a','b')
redis.log(9,'b')
return redis.log(redis.LOG_DEBUG,'quiet')
return redis.acl_check_cmd('set','a',1)
redis.acl_check_cmd()
redis.acl_check_cmd('nope')
return math.floor(redis.REDIS_VERSION_NUM/256)
x x
`
  .trim()
  .split('\n')
  .map((line) => line.replaceAll('¶', '\n'));

export const FIXTURES: Command[] = [
  ['SET', 'text', 'abc'],
  ['HSET', 'hash', 'f', 'v'],
  ['SADD', 'set', 'm'],
  ['ZADD', 'zset', '1.5', 'm'],
];

/** Commands of one word to a space, in which `·` is a space within a word and `¶` a line break. */
function commands(text: string): Command[] {
  const word = (one: string) => one.replaceAll('·', ' ').replaceAll('¶', '\n');
  return text
    .trim()
    .split('\n')
    .map((line) => line.split(' ').map(word));
}

const RETURN_ONE = 'e0e1f9fabfc9d4800c877a703b823ac0578ff8db';

export const SCRIPT_COMMANDS = commands(`
SCRIPT FLUSH
EVALSHA ${RETURN_ONE} 0
EVALSHA ${RETURN_ONE} x
EVALSHA short x
SCRIPT LOAD return·1
EVALSHA ${RETURN_ONE.toUpperCase()} 0
EVALSHA_RO ${RETURN_ONE} 1 key
SCRIPT EXISTS ${RETURN_ONE} ${RETURN_ONE.toUpperCase()} none
SCRIPT FLUSH ASYNC
EVALSHA ${RETURN_ONE} 0
SCRIPT FLUSH x
SCRIPT FLUSH SYNC x
SCRIPT LOAD x·x
SCRIPT KILL
EVAL return·1 x
EVAL return·1 -1
EVAL return·1 2 key
EVAL return{redis.replicate_commands(),redis.breakpoint(),redis.debug(1)} 0
EVAL return·cjson.encode_max_depth(7) 0
EVAL return·cjson.encode_max_depth() 0
SCRIPT FLUSH
EVAL return·cjson.encode_max_depth() 0
EVAL #!lua 0
EVAL #!¶ 0
EVAL #!js¶ 0
EVAL #!lua·"a¶ 0
EVAL #!lua·a=1¶ 0
EVAL #!lua·flags=¶error('x') 0
EVAL #!lua·flags=no-writes,¶ 0
EVAL #!lua·flags=no-writes,allow-stale·flags=no-cluster¶return·redis.call('del','a') 0
EVAL_RO #!lua¶return·1 0
EVAL_RO #!lua·flags=no-writes¶return·1 0
MULTI
EVAL return·redis.call('incr',KEYS[1]) 1 count
EVAL error('x') 0
EVAL return·redis.call('select',2) 0
GET count
EXEC
ACL SETUSER scripter on nopass ~a* +@scripting +get +auth +@transaction
AUTH scripter any
EVAL return·redis.call('get','b') 0
EVAL return·redis.pcall('set','a',1) 0
EVAL return{redis.acl_check_cmd('get','a'),redis.acl_check_cmd('get','b'),redis.acl_check_cmd('del','a'),redis.acl_check_cmd('get'),redis.acl_check_cmd('eval')} 0
MULTI
EVAL return·redis.pcall('get','b') 0
GET a
EXEC
AUTH default any
ACL DELUSER scripter
CONFIG SET maxmemory 1
EVAL return·redis.call('set','a',1) 0
EVAL return·redis.call('get','count') 0
EVAL redis.call('del','a')·return·redis.call('set','a',1) 0
EVAL #!lua¶return·1 0
EVAL #!lua·flags=no-writes¶return·1 0
EVAL #!lua·flags=allow-oom¶return·redis.call('set','a',1) 0
CONFIG SET maxmemory 0
`);

const library = (name: string, code: string) => `#!lua·name=${name}¶${code.replaceAll(' ', '·')}`;
const register = (args: string) =>
  `FUNCTION LOAD REPLACE ${library('bad', `redis.register_function${args}`)}`;

export const FUNCTION_COMMANDS = commands(`
FUNCTION FLUSH
FUNCTION LOAD ${library('one', 'local n=0 redis.register_function("Count",function(k,a) n=n+1 return {n,k,a} end)')}
FCALL count 1 key arg
FCALL COUNT 0
FCALL_RO count 0
FCALL count x
FCALL count 1
FCALL count -1
FCALL none 0
FUNCTION LOAD ${library('one', 'return')}
FUNCTION LOAD REPLACE ${library('one', 'return')}
FUNCTION LOAD ${library('two', 'redis.register_function("count",function() end)')}
FUNCTION LOAD ${library('two', 'local function add(t) redis.register_function(t) end add{function_name="get",description="d",flags={"no-cluster","NO-WRITES"},callback=function(k) return redis.call("get",k[1]) end}')}
FCALL_RO get 1 text
FCALL get 0
FUNCTION LIST LIBRARYNAME T* WITHCODE
FUNCTION LIST LIBRARYNAME one
FUNCTION LIST LIBRARYNAME
FUNCTION LIST WITHCODE WITHCODE
FUNCTION STATS
FUNCTION KILL
FUNCTION RESTORE x
FUNCTION RESTORE x y
FUNCTION RESTORE x FLUSH y
FUNCTION LOAD x y
FUNCTION LOAD return
FUNCTION LOAD #!lua·name=a
FUNCTION LOAD #!lua¶
FUNCTION LOAD #!js·name=a¶
FUNCTION LOAD #!lua·name=a·name=b¶
FUNCTION LOAD #!lua·x=1¶
FUNCTION LOAD #!lua·name=a-b¶
FUNCTION LOAD ${library('bad', 'x x')}
FUNCTION LOAD ${library('bad', 'x=1')}
FUNCTION LOAD ${library('bad', 'return math.pi')}
FUNCTION LOAD ${library('bad', 'redis.call("ping")')}
FUNCTION LOAD ${library('bad', 'while true do end')}
FUNCTION LOAD ${library('bad', 'for i=1,2 do redis.register_function("f",function() end) end')}
${['()', '(1)', '(nil,1)', '("f",1)', '("",function() end)', '{}', '{1}', '{[{}]=1}', '{function_name="f"}', '{function_name={}}', '{callback=1}', '{description={}}', '{flags=1}', '{flags={"x"}}'].map(register).join('\n')}
FUNCTION LOAD ${library('late', 'local r=redis r.register_function("late",function() r.register_function("f",function() end) end)')}
FCALL late 0
CONFIG SET maxmemory 1
FCALL count 0
FCALL get 1 text
CONFIG SET maxmemory 0
FUNCTION DELETE one
FUNCTION DELETE one
FCALL count 0
FUNCTION FLUSH x
FUNCTION FLUSH SYNC x
FUNCTION FLUSH ASYNC
FUNCTION LIST
`);
