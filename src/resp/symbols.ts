export const CR = 0x0d;
export const LF = 0x0a;
export const ARRAY = 0x2a; // *
export const BULK = 0x24; // $
export const INTEGER = 0x3a; // :
export const MAP = 0x25; // %
export const SET = 0x7e; // ~
export const PUSH = 0x3e; // >
export const VERBATIM = 0x3d; // =
