/** The edge values that commands are drawn from. */
const words = (text: string) => text.trim().split(/\s+/);

export const INTEGER_EDGES = words(`
  2147483647 2147483648 -2147483648 -2147483649 4294967295 4294967296 9007199254740991 9007199254740992
  9007199254740993 -9007199254740993 4611686018427387903 4611686018427387904 -4611686018427387904
  9223372036854775806 9223372036854775807 -9223372036854775807 -9223372036854775808`);

/** On each side of every width in which Redis packs an integer. */
export const INTEGER_WIDTHS = words(`
  127 128 -128 -129 4095 4096 -4096 -4097 9999 10000 32767 32768 -32768 -32769 8388607 8388608 -8388609`);

export const NOT_INTEGERS = [
  ...words(`9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616
    100000000000000000000000 +1 -0 00 01 -01 - 1.0 1.5 1e2 0x10 1a abc`),
  '',
  ' 1',
  '1 ',
  '1\n',
  '1\0',
];

export const FLOATS = words(`
  0.1 0.2 0.3 -0.1 1.5 -2.5 3.0 .5 5. +7 -0 -0.0 0.0 1e3 1E3 1e+3 1e-3 5.0e3 3.14159265358979323846 1e-4 1e-5
  1e-6 1e-7 0.00001234 1.5e-10 1e15 1e16 1e17 1e18 1e20 1e21 1e22 1e23 123456789012345678 1234567.125
  12345678901234567890123 0.30000000000000004 4503599627370495.5 4503599627370496 9007199254740993
  9223372036854775807 -9223372036854775808 1e-17 5e-18 1e-18 1e100 -1e100 1e308 1.7976931348623157e308
  -1.7976931348623157e308 2.2250738585072014e-308 5e-324 0x10 0X1F -0x1.8p1 0x.8 0x1p-3 0x1P+70 007`);

export const INFINITIES = words('inf -inf +inf INF Infinity -infinity');

/** Refused as a double, a long double or both. */
export const DOUBTFUL_FLOATS = [
  ...words(`nan -nan NaN nan(1) infinit infx 1e309 -1e309 1e-400 1e4932 1.2e4932 1e5000 1e-4940 1e-5000 1e 1e+ e1 . -
    + 0x 0xg 0x1p 1.2.3 1,5 1_000 0b1 0o7 --1 1f abc`),
  '',
  ' ',
  ' 1',
  '1 ',
  '\t1',
  '1\n',
  '1\0',
  '1\0x',
];

export const ODD_STRINGS = [
  '',
  ' ',
  '\0',
  'a\0',
  'a\0b',
  '\r\n',
  'a b',
  '\x7f',
  '\x80',
  '\xff',
  '\xff\xfe\0',
  '\xc3\xa9',
  '\xf0\x9f\x90\xa6',
  ...words(`" ' \\ * ? [ ] - ^ ( + A __proto__ constructor %s`),
];

/** Pieces that glob patterns are put together from. */
export const GLOB_PIECES = [
  ...words(
    `* * * ? ? ** m m1 1 2 a s : t [a-m] [m-a] [^a] [^0-5] [0-9] [ms] [] [^] [ ] [a- [\\]] [\\ \\ \\* \\m - ^ M`,
  ),
  '\xff',
  '[\x7f-\xff]',
  '[a-\xff]',
  '\0',
];
