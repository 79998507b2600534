// The shapes of what Python sends. This module holds only types.

/**
 * @typedef {[string, string, boolean, string]} Check its group, its condition, whether it passed, and its values
 *
 * @typedef {object} Step
 * @property {string} label
 * @property {string} sentence
 * @property {"yes" | "no" | "note" | "end" | ""} mark
 * @property {string | null} [group]
 * @property {string} [aside]
 * @property {string} [time]
 * @property {string} [heading]
 * @property {string} [override]
 * @property {string} [reversal]
 * @property {string} [file] of a dump folder
 * @property {boolean} [dim]
 * @property {string[]} [log]
 * @property {string[]} [subjects]
 * @property {Check[] | null} [checks] null, if they must be asked for
 * @property {[string, string[]][]} [changes]
 *
 * @typedef {{steps: Step[], start: number}} Listing
 * @typedef {{place: string, text: string}} Source
 *
 * @typedef {object} NodeInfo
 * @property {string} name what selects it
 * @property {string} [local_name] its name within its function, if that differs
 * @property {string} role such as "reduce" or "parameter"
 * @property {number[]} rect x, y, width and height
 * @property {string} title
 * @property {string[][]} facts
 * @property {string} words what a search looks through
 * @property {Source} [source]
 *
 * @typedef {object} Picture
 * @property {string} title
 * @property {string} body
 * @property {number} width
 * @property {number} height
 * @property {number} total
 * @property {string[]} focus
 * @property {NodeInfo[]} nodes
 *
 * @typedef {{pictures: Picture[]} & Record<string, any>} View
 * @typedef {{mode?: string, against?: number, around?: string, toggled?: string[], beside?: string}} ViewOptions
 * @typedef {{title: string, facts: string[][], mode: string, stitch: Record<string, string>}} AreaFacts
 * @typedef {{steps: Step[], areas: string[][], facts: Record<string, AreaFacts> | null, cost: string}} PlanInfo
 * @typedef {{ops: string[], copies: string[]}} Area
 * @typedef {{areas: Area[], cost: string}} OtherPlan
 * @typedef {{heading: string, description: string, lines: string[][], helper_lines: number}} Launch
 * @typedef {{message: string, cycle?: string[], larger?: string[]}} Refusal
 *
 * @typedef {object} WhyNot
 * @property {string} reason
 * @property {string} outlook
 * @property {Check[]} checks
 * @property {string[]} path from the producer to the consumer
 * @property {boolean} legal
 * @property {string[]} larger ops whose areas could be merged instead
 * @property {boolean} editable
 *
 * @typedef {Record<string, any>} Row a row of a DataFrame
 * @typedef {"baseline" | "planned" | "present"} Role which of the timed plans
 * @typedef {{plan: string, role: Role, rows: Row[]}} KernelTable
 *
 * @typedef {object} Timings
 * @property {string} [progress]
 * @property {string} [error]
 * @property {Row[]} [plans]
 * @property {string[]} [untimed] a sentence for each plan that could not be timed
 * @property {KernelTable[]} [kernels]
 * @property {Row[]} [painted] the present plan's kernels, one by one
 *
 * @typedef {object} Overview
 * @property {boolean} live whether Python is there to answer
 * @property {number} revision
 * @property {number} planned the last revision that was no mere edit
 * @property {string} name
 * @property {string[]} graphs
 * @property {string} notice
 * @property {string} planner
 * @property {string[]} planners
 * @property {string[]} own_planners
 * @property {Record<string, boolean>} flags
 * @property {string} summary
 * @property {string} failure of a planner of the user's, if it failed
 * @property {PlanInfo} plan
 * @property {boolean} can_undo
 * @property {boolean} can_redo
 * @property {string[]} devices
 * @property {string[]} tabs
 * @property {{tab: string, step: number, listing: Listing, view: View} | null} first
 *
 * @typedef {object} Model what anywidget gives, or an exported page's stand-in
 * @property {(name: string) => any} get
 * @property {(name: string, value: any) => void} set
 * @property {() => void} save_changes
 * @property {(message: any) => void} send
 * @property {(event: string, listener: (...args: any[]) => void) => void} on
 */

export {};
