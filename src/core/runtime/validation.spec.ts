import { Type } from 'class-transformer';
import { IsInt, IsString, Min, ValidateBy, ValidateNested, validateSync } from 'class-validator';
import { describeProblems, findProblems } from './validation.js';

class Line {
  @IsInt() @Min(10, { groups: ['wholesale'] }) count!: unknown;
}
class NamedLine extends Line {
  @IsString() name!: unknown;
}
const isRetail = (line: Line) => validateSync(line, { groups: ['retail'], forbidUnknownValues: false }).length === 0;
class Order {
  @ValidateNested() @Type(() => Line) lines: Line[] = [];
  @ValidateBy({ name: 'isRetail', validator: { validate: isRetail } }) sample = line(1);
}

const line = (count: unknown, type: typeof Line = Line) => Object.assign(new type(), { count });
const order = (...lines: Line[]) => Object.assign(new Order(), { lines });

it('finds the same problems as validateSync, the first time and later', () => {
  const orders = [order(line(10)), order(line('a'), line(1, NamedLine)), order(line(10, NamedLine))];
  for (const value of [...orders, ...orders]) {
    expect(describeProblems(findProblems(value, {}))).toEqual(describeProblems(validateSync(value)));
  }
  expect(orders.map((value) => describeProblems(findProblems(value, {})).length)).toEqual([0, 4, 1]);
});

it("leaves the host's own validation as it was, even after a rule has thrown", () => {
  class Late {
    @ValidateBy({ name: 'throws', validator: { validate: (value) => value.length > 0 } }) text?: string;
  }
  expect(() => findProblems(new Late(), {})).toThrow(TypeError);
  IsInt()(Late.prototype, 'count');
  expect(validateSync(Object.assign(new Late(), { text: 'a' }))).toMatchObject([{ property: 'count' }]);
});
