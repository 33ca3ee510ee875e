export const MAX_FILE_BYTES = 2 * 1024 ** 3;
export const MAX_RECORDS = 5_000_000;
/** Of one row or one `SHOPITEM`. */
export const MAX_RECORD_CHARACTERS = 2_000_000;
export const MAX_LINES_ABOVE_HEADER = 50;
export const MAX_COLUMNS = 2000;
/** Of WooCommerce's variable products, whose codes stay in memory. */
export const MAX_PARENTS = 500_000;

/** Of all a workbook's parts together, and of a sheet's text with its shared strings written out. */
export const MAX_UNPACKED_BYTES = 1024 ** 3;
export const MAX_WORKBOOK_PARTS = 10_000;
export const MAX_SHARED_STRINGS = 10_000_000;
/** Of the parts that are kept in memory: the list of sheets and the styles. */
export const MAX_INDEX_BYTES = 20 * 1024 ** 2;
