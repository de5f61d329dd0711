/** The values of a submitted form, by the name of each field. */
export class FormValues {
  constructor(private readonly data: FormData) {}

  exact(name: string): string {
    const value = this.data.get(name);
    return typeof value === "string" ? value : "";
  }

  text(name: string): string {
    return this.exact(name).trim();
  }

  number(name: string): number | null {
    return parseNumber(this.text(name));
  }

  list(name: string): string[] {
    return parseList(this.text(name));
  }

  file(name: string): File {
    const value = this.data.get(name);
    if (!(value instanceof File)) throw new Error("Choose a file.");
    return value;
  }

  isChecked(name: string): boolean {
    return this.data.has(name);
  }
}

export function parseNumber(text: string): number | null {
  return text ? Number(text) : null;
}

export function parseList(text: string): string[] {
  return text
    .split(/[,\n]/)
    .map((each) => each.trim())
    .filter(Boolean);
}
