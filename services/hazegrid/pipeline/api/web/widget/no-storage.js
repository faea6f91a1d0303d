// Keeps the widget from reading or changing what the main pages remember, such as the city and the
// language. common/storage.js then holds its values in memory. Import this before any other module.
Object.defineProperty(window, "localStorage", { value: null });
