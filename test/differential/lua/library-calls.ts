import type { Draw } from '../harness/draw.ts';
import { data, number, pieces, quote, smallInteger, string } from './literals.ts';

type Maker = (draw: Draw) => string;

const words = (text: string) => text.split(' ');
const PATTERN = words(
  'a b . %a %d %s %w %A %p %x %u %l %c %z [ab] [^a] [a-c] [%d_] []] [a-] * + - ? ( ) () (a) (.-) (%w+) ^ $ %1 %2 %b() %bab %f[%w] %f[%z] % [ %. \0',
);
const SUBJECT = ['a', 'b', 'ab', 'c', '1', '23', ' ', '(', ')', '.', '_', 'X', '\0', '\xe9', ']', '-'];
const NUMERAL = [...words('0 1 9 12 0x f F z . e E p + - inf nan 1e308 99999999999999999999'), ' ', '\t'];
const JSON_PIECES = [
  ...words(
    String.raw`{ } [ ] , : " "a" "b": {"a": [1, 1 -1 0 01 1.5 1e3 - + . 0x1f true false null nul nan inf Infinity \n \u00e9 \ud83d\ude00 \ud800 \u12 \x "\u0000" 12345678901234567890`,
  ),
  ' ',
  '\0',
  '\xff',
];
const STRUCT_FIELDS = words('b B h H l L T i I i1 I2 i3 I5 i8 i16 f d s c c3 c0 x < > ! !2 !4');

const subject: Maker = (draw) => quote(pieces(draw, SUBJECT, 10));
const pattern: Maker = (draw) => quote(pieces(draw, PATTERN, 5));
const list: Maker = (draw) =>
  `{${draw.times(draw.between(0, 6), () => draw.pick([smallInteger, string])(draw)).join()}}`;
const bytes: Maker = (draw) =>
  quote(String.fromCharCode(...draw.times(draw.between(0, 24), () => draw.between(0, 255))));

/** Arguments from these makers. Now and then one is of another type, or the last are left out. */
function args(draw: Draw, ...makers: Maker[]): string {
  const kept = draw.chance(0.8) ? makers : makers.slice(0, draw.between(0, makers.length));
  return kept
    .map((make) => (draw.chance(0.04) ? draw.pick(['nil', 'true', '{}', '"x"', '"2"', '1.9']) : make(draw)))
    .join();
}

function call(names: string, ...makers: Maker[]): Maker {
  return (draw) => `return ${draw.pick(words(names))}(${args(draw, ...makers)})`;
}

function directive(draw: Draw): string {
  const width = draw.pick(['', '', '1', '8', '25', '100']);
  const precision = draw.pick(['', '', '.', '.0', '.1', '.2', '.3', '.14', '.17', '.40']);
  return `%${pieces(draw, ['-', '+', ' ', '#', '0'], 2)}${width}${precision}${draw.pick(words('d i u o x X e E f f g g G c s q y'))}`;
}

function packedStruct(draw: Draw): string {
  const fields = draw.times(draw.between(0, 5), () => draw.pick(STRUCT_FIELDS));
  const values = fields.flatMap((field) =>
    /^[<>!x]/.test(field) ? [] : (/^[sc]/.test(field) ? string : number)(draw),
  );
  return `return struct.pack(${[quote(fields.join('')), ...values].join()})`;
}

/** Each makes a chunk that calls into one library. */
export const LIBRARY_CALLS: Record<string, Maker[]> = {
  numbers: [
    call('tostring', number),
    (draw) => `return ${number(draw)}${draw.pick(['%', '/', '*', '..', '<'])}${number(draw)}`,
    (draw) =>
      `return tonumber(${quote(pieces(draw, NUMERAL, 4))}${draw.pick(['', '', ',16', ',2', ',36', ',1'])})`,
    call('math.floor math.ceil math.abs math.sqrt math.modf math.frexp math.deg math.rad', number),
    call('math.min math.max math.fmod', number, number),
    call('math.ldexp', number, smallInteger),
    (draw) => `return ${draw.pick(['2', '10'])}^${draw.between(-22, 22)}`,
    (draw) =>
      `return ('%.11g'):format(math.${draw.pick(words('exp log log10 sin cos tan atan tanh'))}(${number(draw)}))`,
  ],
  bit: [
    call('bit.band bit.bor bit.bxor', number, number, number),
    call('bit.tobit bit.bnot bit.bswap', number),
    call('bit.lshift bit.rshift bit.arshift bit.rol bit.ror bit.tohex', number, (draw) =>
      String(draw.between(-9, 40)),
    ),
  ],
  strings: [
    call('string.sub string.byte', string, smallInteger, smallInteger),
    call('string.sub', string, number, number),
    call('string.upper string.lower string.reverse string.len', bytes),
    call('string.rep', string, smallInteger),
    call('string.char', (draw) => String(draw.between(-1, 256)), smallInteger),
  ],
  format: [
    call('string.format', (draw) => quote(`<${directive(draw)}>%%`), number),
    call('string.format', (draw) => quote(`%${draw.pick(['', '5', '-7', '.2'])}s%q`), string, bytes),
  ],
  patterns: [
    call('string.find string.match', subject, pattern),
    call('string.find string.match', subject, pattern, smallInteger, (draw) => draw.pick(['true', 'false'])),
    call(
      'string.gsub',
      subject,
      pattern,
      (draw) => quote(pieces(draw, words('x %0 %1 %2 %% %'), 3)),
      smallInteger,
    ),
    call('string.gsub', subject, pattern, (draw) =>
      draw.pick(['"<%1>"', '{a="A",b=false,[1]=2}', 'function(a,b) return b end']),
    ),
    (draw) =>
      `local r={} for a,b in string.gmatch(${args(draw, subject, pattern)}) do r[#r+1]={a,b} end return r`,
  ],
  tables: [
    call('table.concat', list, string, smallInteger, smallInteger),
    call('unpack', list, smallInteger, smallInteger),
    call('table.maxn table.getn', list),
    (draw) => `local t=${list(draw)} table.insert(t,${args(draw, smallInteger, string) || 1}) return t`,
    (draw) => `local t=${list(draw)} return t,table.remove(t,${args(draw, smallInteger) || 'nil'})`,
    (draw) => `return #{${draw.times(draw.between(1, 20), () => draw.pick(['1', '1', 'nil'])).join()}}`,
    (draw) => {
      const items = draw.times(draw.between(0, 40), (at) => `{${draw.between(0, 5)},${at}}`);
      return `local t={${items.join()}} table.sort(t,function(a,b) return a[1]${draw.pick(['<', '>', '<='])}b[1] end) return t`;
    },
  ],
  cjson: [
    call('cjson.encode', data),
    call('cjson.decode', (draw) => `cjson.encode(${data(draw)})`),
    call('cjson.decode', (draw) => quote(pieces(draw, JSON_PIECES, 5))),
    call('cjson.decode', (draw) => quote(`["${pieces(draw, JSON_PIECES, 3)}"]`)),
  ],
  cmsgpack: [
    call('cmsgpack.pack', data, data),
    call('cmsgpack.unpack', (draw) => `cmsgpack.pack(${data(draw)},${data(draw)})`),
    call('cmsgpack.unpack', bytes),
    call('cmsgpack.unpack_one cmsgpack.unpack_limit', bytes, smallInteger, smallInteger),
  ],
  struct: [
    packedStruct,
    call('struct.size struct.pack', (draw) =>
      quote(pieces(draw, [...STRUCT_FIELDS, '!3', 'y', 'i33', ' '], 4)),
    ),
    call(
      'struct.unpack',
      (draw) =>
        quote(
          pieces(
            draw,
            STRUCT_FIELDS.filter((field) => field !== 'c0' && field !== 'i16'),
            3,
          ) + draw.pick(['', 'Bc0']),
        ),
      bytes,
      (draw) => String(draw.between(0, 4)),
    ),
  ],
};
